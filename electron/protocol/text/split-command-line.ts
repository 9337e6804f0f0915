/** Splits a command line at spaces, as a shell would. Quotes keep a word together, and nothing is expanded. */
export function splitCommandLine(line: string): string[] {
  const quoted = /"((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)/gs;
  if (/["']/.test(line.replace(quoted, ''))) throw new Error('A quote in the command is not closed.');
  const words = line.match(/(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|\S)+/gs) ?? [];
  return words.map((word) =>
    word.replace(
      quoted,
      (_all, double?: string, single?: string, escaped?: string) =>
        double?.replace(/\\(["\\])/g, '$1') ?? single ?? escaped ?? '',
    ),
  );
}
