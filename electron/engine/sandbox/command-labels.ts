const TERMINAL = '(your terminal)';
const OWN_COMMAND = '(your own command) ';

/** Names on approval cards a process that the user started. */
export function labelUsersCommand(argv: readonly string[], isTerminal: boolean): string {
  return isTerminal ? TERMINAL : OWN_COMMAND + argv.join(' ');
}

export function isUsersCommand(label: string): boolean {
  return label === TERMINAL || label.startsWith(OWN_COMMAND);
}
