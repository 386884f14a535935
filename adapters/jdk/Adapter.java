// Speaks edlab's line protocol. Call your library in `answer`; add no check that it lacks.
import java.security.*;
import java.security.spec.*;
import java.util.*;
class Adapter {
    static final HexFormat HEX = HexFormat.of();
    static final String X509 = "302a300506032b6570032100"; // What precedes a 32-byte key.
    static Signature scheme; // Real callers give it a key only when that changes.
    static String holds = "", publicKey;
    static byte[] bytes(String field) { return HEX.parseHex(field.replace("-", "")); }
    static String answer(String[] words) throws Exception {
        if (words[0].equals("hello")) return "ok 1 verify sign version";
        if (words[0].equals("version")) return "ok " + Runtime.version();
        if (words[1].length() != 64) return "unsupported";
        boolean signs = words[0].equals("sign"), same = holds.equals(words[0] + words[1]);
        holds = "";
        if (!same && signs) {
            var generator = KeyPairGenerator.getInstance("Ed25519");
            generator.initialize(NamedParameterSpec.ED25519, new SecureRandom() { // Gives the seed.
                public void nextBytes(byte[] out) { System.arraycopy(bytes(words[1]), 0, out, 0, 32); }
            });
            var pair = generator.generateKeyPair();
            scheme.initSign(pair.getPrivate());
            publicKey = HEX.formatHex(pair.getPublic().getEncoded()).substring(X509.length());
        } else if (!same) scheme.initVerify(KeyFactory.getInstance("Ed25519")
                .generatePublic(new X509EncodedKeySpec(bytes(X509 + words[1]))));
        holds = words[0] + words[1];
        scheme.update(bytes(words[words.length - 1]));
        if (signs) return "ok " + publicKey + " " + HEX.formatHex(scheme.sign());
        return scheme.verify(bytes(words[2])) ? "ok" : "reject";
    }
    public static void main(String[] arguments) throws Exception {
        scheme = Signature.getInstance("Ed25519");
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            try { System.out.println(answer(lines.nextLine().split(" "))); }
            catch (Exception error) { System.out.println("error " + error); }
        }
    }
}
