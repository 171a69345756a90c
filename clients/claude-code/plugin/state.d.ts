/** What the plugin keeps in a session's transcript. Claude Code requires this declaration. */
export type SessionKey = string;

declare module "claude-code" {
  interface PluginState {
    turnfold: { sessionKey: SessionKey };
  }
}
