// Writes the npm tarball and the VS Code extension to dist/, each with the server from `make binary` inside it.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));
const dist = join(root, "dist");
const platform = `${process.platform}-${process.arch}`;

/** Copies what each symbolic link points to, because npm leaves links out of a tarball. */
function copy(from, to) {
  if (!statSync(from).isDirectory()) return copyFileSync(from, to);
  mkdirSync(to, { recursive: true });
  for (const name of readdirSync(from)) copy(join(from, name), join(to, name));
}

/** The copy is removed afterwards, or a client in this clone would go on using an old server. */
function pack(client, npmArguments) {
  const cwd = join(root, "clients", client);
  const packed = join(cwd, "bin", platform);
  try {
    copy(join(dist, "turnfold"), packed);
    execFileSync("npm", npmArguments, { cwd, stdio: ["ignore", "ignore", "inherit"] });
  } finally {
    rmSync(packed, { recursive: true, force: true });
  }
}

pack("typescript", ["pack", "--loglevel=error", "--pack-destination", dist]);
pack("vscode", ["run", "package", "--", "--target", platform, "--out", join(dist, `turnfold-${platform}.vsix`)]);
