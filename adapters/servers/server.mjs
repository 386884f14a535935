// The line protocol, over an adapter's functions. Each is named after its operation, and returns a
// verdict or the reply's fields. The folder of the adapter's packages is the first argument.
import { constants } from "node:buffer";
import { createRequire } from "node:module";
import readline from "node:readline";
import { pathToFileURL } from "node:url";

const require = createRequire(`${process.argv[2]}/`);

export const load = (name) => import(pathToFileURL(require.resolve(name)));

function replyTo(result) {
  if (result === null) return "unsupported";
  if (typeof result === "boolean") return result ? "ok" : "reject";
  return ["ok", ...result.map((field) => Buffer.from(field).toString("hex"))].join(" ");
}

function answer(operations, [operation, ...words]) {
  if (operation === "hello") return `ok 1 ${Object.keys(operations).join(" ")}`;
  if (!Object.hasOwn(operations, operation)) return "unsupported";
  const fields = words.map((word) => new Uint8Array(Buffer.from(word.replace("-", ""), "hex")));
  try {
    return replyTo(operations[operation](...fields));
  } catch (error) {
    return `error ${JSON.stringify(String(error))}`;
  }
}

// The last two fields are a number of zero bytes, and what follows them in the message.
const onZeros = (call) => (...fields) => {
  const [number, tail] = fields.splice(-2);
  const zeros = Number(Buffer.from(number).readBigUInt64LE());
  if (zeros + tail.length > constants.MAX_LENGTH) return null;
  const message = new Uint8Array(zeros + tail.length);
  message.set(tail, zeros);
  return call(...fields, message);
};

// For each seed and message, the nanoseconds that signing took, and the signature.
const timed = (sign) => (...fields) => {
  const replies = [];
  for (let next = 0; next < fields.length; next += 2) {
    const started = process.hrtime.bigint();
    const made = sign(fields[next], fields[next + 1]);
    const taken = process.hrtime.bigint() - started;
    if (!made) return made;
    replies.push(Buffer.from(taken.toString(16).padStart(16, "0"), "hex"), Buffer.from(made[1]));
  }
  return replies;
};

export async function serve(operations) {
  if (operations.sign) operations["time-sign"] = timed(operations.sign);
  for (const name of ["sign", "verify"]) {
    if (operations[name]) operations[`${name}-long`] = onZeros(operations[name]);
  }
  for await (const line of readline.createInterface({ input: process.stdin })) {
    console.log(answer(operations, line.split(" ")));
  }
}
