// Node's crypto. With the argument `planted`, a nonce of 248 bits or more takes 1 µs longer.
import crypto from "node:crypto";
import { serve } from "../../adapters/servers/server.mjs";

const L = 2n ** 252n + 27742317777372353535851937790883648493n;
const PLANTED = process.argv.includes("planted");
const PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");

const sha512 = (...parts) => crypto.createHash("sha512").update(Buffer.concat(parts)).digest();
const isLong = (seed, message) =>
  BigInt(`0x${sha512(sha512(seed).subarray(32), message).reverse().toString("hex")}`) % L >= 2n ** 247n;

let held = Buffer.alloc(0), key, publicKey;

await serve({
  sign(seed, message) {
    if (PLANTED) {
      const end = (isLong(seed, message) ? 1000n : 0n) + process.hrtime.bigint();
      while (process.hrtime.bigint() < end);
    }
    if (!held.equals(seed)) {
      held = Buffer.from(seed);
      key = crypto.createPrivateKey({ key: Buffer.concat([PKCS8, seed]), format: "der", type: "pkcs8" });
      publicKey = Buffer.from(key.export({ format: "jwk" }).x, "base64url");
    }
    return [publicKey, crypto.sign(null, message, key)];
  },
});
