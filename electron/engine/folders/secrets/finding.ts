/** Describes a secret that was found in some contents. It never holds the secret itself. */
export interface SecretFinding {
  /** The kind of secret with its article, such as "a private key". */
  kind: string;
  /** The line number, from 1. It is null for contents without lines, such as a database or a document. */
  line: number | null;
}

export const GIT_HISTORY_FINDING: SecretFinding = { kind: "git's history, which cannot be searched here", line: null };

/** The kind and position of a secret in a text. */
export interface SecretMatch {
  kind: string;
  index: number;
}

function describeFinding({ kind, line }: SecretFinding): string {
  return line === null ? kind : `${kind} on line ${line}`;
}

/** Appends the kind and line of a secret, if one was found, to the reason for withholding a file. */
export function withEvidence(reason: string, finding: SecretFinding | null | undefined): string {
  return finding ? `${reason}: ${describeFinding(finding)}` : reason;
}
