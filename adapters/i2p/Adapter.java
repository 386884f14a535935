import java.security.GeneralSecurityException;
import java.util.Arrays;
import net.i2p.crypto.eddsa.*;
import net.i2p.crypto.eddsa.spec.*;

class Adapter {
    static final EdDSAParameterSpec CURVE = EdDSANamedCurveTable.getByName("Ed25519");
    // Each is given a key only when that changes.
    static final EdDSAEngine signer = new EdDSAEngine(), verifier = new EdDSAEngine();
    static byte[] ownSeed, ownKey, peer;

    static String version() {
        return ""; // The jar does not say; target.toml does.
    }

    static byte[][] sign(byte[] seed, byte[] message) throws GeneralSecurityException {
        if (!Arrays.equals(seed, ownSeed)) {
            var key = new EdDSAPrivateKey(new EdDSAPrivateKeySpec(seed, CURVE));
            signer.initSign(key);
            ownSeed = seed;
            ownKey = key.getAbyte();
        }
        return new byte[][] {ownKey, signer.signOneShot(message)};
    }

    static Boolean verify(byte[] publicKey, byte[] signature, byte[] message)
            throws GeneralSecurityException {
        if (!Arrays.equals(publicKey, peer)) {
            peer = null;
            verifier.initVerify(new EdDSAPublicKey(new EdDSAPublicKeySpec(publicKey, CURVE)));
            peer = publicKey;
        }
        return verifier.verifyOneShot(message, signature);
    }
}
