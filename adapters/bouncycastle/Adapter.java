import java.util.Arrays;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;
import org.bouncycastle.crypto.params.Ed25519PublicKeyParameters;
import org.bouncycastle.crypto.signers.Ed25519Signer;
import org.bouncycastle.jce.provider.BouncyCastleProvider;

class Adapter {
    // Each is given a key only when that changes.
    static final Ed25519Signer signer = new Ed25519Signer(), verifier = new Ed25519Signer();
    static byte[] ownSeed, ownKey, peer;

    static String version() {
        return new BouncyCastleProvider().getVersionStr();
    }

    static byte[][] sign(byte[] seed, byte[] message) {
        if (!Arrays.equals(seed, ownSeed)) {
            var key = new Ed25519PrivateKeyParameters(seed, 0);
            signer.init(true, key);
            ownSeed = seed;
            ownKey = key.generatePublicKey().getEncoded();
        }
        signer.update(message, 0, message.length);
        return new byte[][] {ownKey, signer.generateSignature()};
    }

    static Boolean verify(byte[] publicKey, byte[] signature, byte[] message) {
        if (publicKey.length != 32) {
            return null;
        }
        if (!Arrays.equals(publicKey, peer)) {
            peer = null;
            verifier.init(false, new Ed25519PublicKeyParameters(publicKey, 0));
            peer = publicKey;
        }
        verifier.update(message, 0, message.length);
        return verifier.verifySignature(signature);
    }
}
