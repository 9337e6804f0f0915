const SIGNS = [
  // A word that announces a secret, or a block of variables or headers.
  /key|token|secret|pass|pwd|auth|bearer|basic|credential|cookie|header|\b(env|pat|pw|sig)\b/i,
  // An assignment, a query, or a short option that often takes a password.
  /[=?#]|(^|\s)-[aeHkpPtu]/,
  // A user in an address, or a password there that is still being typed.
  /:\/\/[^/\s]*(@|:\d*[^\d/\s"])/,
  // A run of characters that is no ordinary word.
  /[A-Za-z]{21}|(?=[A-Za-z]{0,20}\d)[A-Za-z\d]{8}|([A-Z][a-z]{0,2}){5}/,
];

/**
 * Whether a command line, an address or a settings file might have a secret in it. This errs towards yes, and works on
 * unfinished text. It cannot tell a plain word that serves as a password from any other word.
 */
export function mayHoldSecret(text: string): boolean {
  return SIGNS.some((sign) => sign.test(text));
}
