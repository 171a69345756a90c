import { commands, type ExtensionContext, window, workspace } from "vscode";
import { messageOf, programPath, type Settings } from "./launch.js";
import { Previews, SCHEME } from "./previews.js";
import { Server, type TurnfoldApi } from "./server.js";

const SERVER_SETTINGS = ["turnfold.path", "turnfold.stateDir", "turnfold.tokenizer"];

let running: Server | undefined;

export function activate(context: ExtensionContext): TurnfoldApi {
  const output = window.createOutputChannel("Turnfold", { log: true });
  const settings = () => readSettings(context.extensionPath);
  const server = new Server(settings, output);
  const previews = new Previews();
  running = server;
  context.subscriptions.push(
    output,
    workspace.registerTextDocumentContentProvider(SCHEME, previews),
    workspace.onDidCloseTextDocument((document) => previews.forget(document.uri)),
    workspace.onDidChangeConfiguration(async (change) => {
      if (SERVER_SETTINGS.some((name) => change.affectsConfiguration(name))) await server.stop();
    }),
    command("turnfold.preview", () => previews.show(settings(), setting("previewLimit"))),
    command("turnfold.restart", async () => {
      await server.stop();
      const { tokenizer } = await server.api.start();
      void window.showInformationMessage(`Turnfold is running, with the tokenizer ${tokenizer}.`);
    }),
  );
  return server.api;
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

function command(name: string, run: () => Promise<void>) {
  // A notification makes a link of `[text](command:…)`, and an error may quote the log.
  const report = (error: unknown) => void window.showErrorMessage(messageOf(error).replaceAll("](", "] ("));
  return commands.registerCommand(name, () => run().catch(report));
}

function readSettings(extensionFolder: string): Settings {
  const path = programPath(setting("path"), extensionFolder);
  return { path, stateDir: setting("stateDir"), tokenizer: setting("tokenizer") };
}

function setting(name: string): string {
  return String(workspace.getConfiguration("turnfold").get(name));
}
