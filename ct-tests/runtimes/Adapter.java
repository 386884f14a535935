import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Arrays;
import org.bouncycastle.math.ec.rfc8032.Ed25519;

/** Bouncy Castle. With the property `planted`, a nonce of 248 bits or more takes 1 us longer. */
class Adapter {
    static final BigInteger L =
            BigInteger.TWO.pow(252).add(new BigInteger("27742317777372353535851937790883648493"));
    static final boolean PLANTED = Boolean.getBoolean("planted");
    static byte[] held, publicKey = new byte[32];

    static String version() {
        return Runtime.version().toString();
    }

    static boolean isLong(byte[] seed, byte[] message) throws Exception {
        var sha512 = MessageDigest.getInstance("SHA-512");
        sha512.update(sha512.digest(seed), 32, 32);
        byte[] hash = org.bouncycastle.util.Arrays.reverse(sha512.digest(message));
        return new BigInteger(1, hash).mod(L).bitLength() >= 248;
    }

    static byte[][] sign(byte[] seed, byte[] message) throws Exception {
        if (PLANTED) {
            long end = (isLong(seed, message) ? 1000 : 0) + System.nanoTime();
            while (System.nanoTime() < end) {}
        }
        if (!Arrays.equals(seed, held)) {
            Ed25519.generatePublicKey(held = seed, 0, publicKey, 0);
        }
        byte[] signature = new byte[64];
        Ed25519.sign(seed, 0, publicKey, 0, message, 0, message.length, signature, 0);
        return new byte[][] {publicKey, signature};
    }

    static Boolean verify(byte[] publicKey, byte[] signature, byte[] message) {
        return null;
    }
}
