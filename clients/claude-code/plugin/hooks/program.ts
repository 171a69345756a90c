/** `turnfold setup` replaces this file, to name its own installation. */
export const PROGRAM = ["turnfold"];
