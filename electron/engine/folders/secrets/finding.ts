/** A secret in some contents. It never holds the secret itself. */
export interface Finding {
  /** What it is, with its article, such as "a private key". */
  kind: string;
  /** Counted from 1. Null in contents that have no lines, such as a database or a document. */
  line: number | null;
}

export const HISTORY: Finding = { kind: "git's history, which cannot be searched here", line: null };

/** Where in a text a rule found a secret. */
export interface Match {
  kind: string;
  index: number;
}

function describeFinding({ kind, line }: Finding): string {
  return line === null ? kind : `${kind} on line ${line}`;
}

/** A reason for withholding a file, with the evidence in its contents if there is any. */
export function withEvidence(reason: string, finding: Finding | null | undefined): string {
  return finding ? `${reason}: ${describeFinding(finding)}` : reason;
}
