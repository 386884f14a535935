// Repeats the survey's finding of state in the JDK, with no part of the lab: java Confirm.java
import java.security.*;
import java.util.*;

class Confirm {
    static void verify(Signature verifier, String message, byte[] signature, String what) {
        String verdict;
        try {
            verifier.update(message.getBytes());
            verdict = verifier.verify(signature) ? "accepted" : "refused";
        } catch (SignatureException error) {
            verdict = error.toString();
        }
        System.out.println("\"" + message + "\" with " + what + ": " + verdict);
    }

    public static void main(String[] arguments) throws GeneralSecurityException {
        var pair = KeyPairGenerator.getInstance("Ed25519").generateKeyPair();
        var scheme = Signature.getInstance("Ed25519");
        scheme.initSign(pair.getPrivate());
        scheme.update("Do not pay".getBytes());
        byte[] signature = scheme.sign(), large = signature.clone();
        large[63] = (byte) 0xff;
        scheme.initVerify(pair.getPublic());
        verify(scheme, "Do not pay", signature, "its signature");
        verify(scheme, "Do not ", large, "too large an S");
        verify(scheme, "Do not pay", signature, "its signature");
        verify(scheme, "Do not ", large, "too large an S");
        verify(scheme, "pay", signature, "the signature of \"Do not pay\"");
    }
}
