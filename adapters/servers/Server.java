import java.util.Arrays;
import java.util.HexFormat;
import java.util.Scanner;

/** The line protocol, over an Adapter's static `version`, `sign` and `verify`. */
class Server {
    static final HexFormat HEX = HexFormat.of();

    /** For each seed and message, the nanoseconds that signing took, and the signature. */
    static String timeSign(byte[][] fields) throws Exception {
        var reply = new StringBuilder("ok");
        for (int next = 0; next < fields.length; next += 2) {
            long started = System.nanoTime();
            byte[][] made = Adapter.sign(fields[next], fields[next + 1]);
            long taken = System.nanoTime() - started;
            reply.append(' ').append(HEX.toHexDigits(taken));
            reply.append(' ').append(HEX.formatHex(made[1]));
        }
        return reply.toString();
    }

    static String answer(String[] words) throws Exception {
        byte[][] fields = Arrays.stream(words).skip(1)
                .map(word -> HEX.parseHex(word.replace("-", ""))).toArray(byte[][]::new);
        switch (words[0]) {
            case "hello":
                return "ok 1 verify sign time-sign version";
            case "version":
                return "ok " + Adapter.version();
            case "sign":
                byte[][] made = Adapter.sign(fields[0], fields[1]);
                return "ok " + HEX.formatHex(made[0]) + " " + HEX.formatHex(made[1]);
            case "time-sign":
                return timeSign(fields);
            case "verify":
                Boolean valid = Adapter.verify(fields[0], fields[1], fields[2]);
                return valid == null ? "unsupported" : valid ? "ok" : "reject";
            default:
                return "unsupported";
        }
    }

    public static void main(String[] arguments) {
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            try {
                System.out.println(answer(lines.nextLine().split(" ")));
            } catch (Exception error) {
                System.out.println("error " + error);
            }
        }
    }
}
