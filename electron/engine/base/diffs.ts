function getChangedLines(diff: string): string {
  return diff
    .split('\n')
    .filter((line) => /^[-+]/.test(line))
    .join('\n');
}

/** Whether two diffs remove and add the same lines, wherever those lines now are. */
export function changeSameLines(a: string, b: string): boolean {
  return getChangedLines(a) === getChangedLines(b);
}
