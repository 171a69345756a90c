/** The preview command, and the read-only documents that it opens. */

import { posix } from "node:path";
import { ProgressLocation, type TextDocumentContentProvider, Uri, ViewColumn, window } from "vscode";
import { compact, render } from "./compact.js";
import type { Settings } from "./launch.js";

export const SCHEME = "turnfold-preview";

export class Previews implements TextDocumentContentProvider {
  readonly #texts = new Map<string, string>();
  #count = 0;

  provideTextDocumentContent(uri: Uri): string {
    return this.#texts.get(uri.toString()) ?? "// This preview has expired. Run the command again.\n";
  }

  forget(uri: Uri): void {
    this.#texts.delete(uri.toString());
  }

  async show(settings: Settings, suggestedLimit: string): Promise<void> {
    const log = window.activeTextEditor?.document;
    if (!log) throw new Error("Open an agent's log first. For one over 50 MB, run `turnfold compact` in a terminal.");
    const prompt = "The model's window, in tokens, such as 128k";
    const limit = await window.showInputBox({ title: "Preview Compaction", prompt, value: suggestedLimit });
    if (!limit) return;

    const cancelling = new AbortController();
    const progress = { location: ProgressLocation.Notification, title: "Turnfold: pruning", cancellable: true };
    try {
      const report = await window.withProgress(progress, (_, token) => {
        token.onCancellationRequested(() => cancelling.abort());
        return compact(settings, Buffer.from(log.getText()), limit, cancelling.signal);
      });
      await this.#open(posix.parse(log.uri.path).name, render(report));
    } catch (error) {
      if (!cancelling.signal.aborted) throw error;
    }
  }

  async #open(name: string, text: string): Promise<void> {
    const uri = Uri.from({ scheme: SCHEME, path: `/${name}.pruned.jsonc`, query: String(++this.#count) });
    this.#texts.set(uri.toString(), text);
    await window.showTextDocument(uri, { viewColumn: ViewColumn.Beside });
  }
}
