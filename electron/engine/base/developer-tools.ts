// macOS has a stub in /usr/bin for each of Apple's developer tools. A stub passes its arguments on to the real program,
// and opens a dialog that offers to install the tools if they are missing. So Guesthouse runs only the real programs.

const STUB = /^\/usr\/bin\/(git(-[a-z-]+)?|python3|pip3|(gnu)?make|cc|c\+\+|gcc|g\+\+|clang(\+\+)?|swiftc?|xcrun)$/;

/** `xcode-select --switch` writes the first of these. The others are where Xcode and the tools install themselves. */
const DEVELOPER_FOLDERS = [
  '/var/db/xcode_select_link',
  '/Applications/Xcode.app/Contents/Developer',
  '/Library/Developer/CommandLineTools',
];

/** Whether a path on macOS is that of a stub. */
export function isDeveloperStub(path: string): boolean {
  return STUB.test(path);
}

/** Lists the places where the real program behind a stub may be, in the order of preference. */
export function listStubTargets(stub: string, { DEVELOPER_DIR }: NodeJS.ProcessEnv): string[] {
  const chosen = DEVELOPER_DIR?.startsWith('/') ? [DEVELOPER_DIR.replace(/\.app\/?$/, '.app/Contents/Developer')] : [];
  return [...chosen, ...DEVELOPER_FOLDERS].map((folder) => folder + stub);
}
