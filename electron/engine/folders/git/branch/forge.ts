import { parseWebAddress } from '../../../../protocol/text/links.ts';

/** Converts a remote's address to a web address without user and password. Returns null for a local folder. */
export function remoteToWebAddress(remote: string): URL | null {
  // Git also accepts the form "user@host:path". A single letter before the colon is a Windows drive.
  const short = /^(?:[^@/]+@)?([^@/:]{2,}):(?!\/\/)\/?(.+)$/.exec(remote);
  const url = URL.parse(short ? `ssh://${short[1]}/${short[2]}` : remote);
  if (!url?.hostname || !/^(https?|ssh|git|git\+ssh):$/.test(url.protocol)) return null;
  const path = url.pathname.replace(/(\.git)?\/*$/, '');
  if (url.protocol.startsWith('http')) return parseWebAddress(`${url.protocol}//${url.host}${path}`);
  const azure = url.hostname === 'ssh.dev.azure.com' && /^\/v3\/(.+)\/([^/]+)$/.exec(path);
  if (azure) return parseWebAddress(`https://dev.azure.com/${azure[1]}/_git/${azure[2]}`);
  // People give a forge aliases such as "github.com-work" in their SSH settings, one for each key.
  const host = /(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)(-\w+)?$/.exec(url.hostname)?.[1] ?? url.hostname;
  return parseWebAddress(`https://${host}${path}`);
}

function query(fields: Record<string, string>): string {
  return String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
}

function encodeBranch(branch: string): string {
  return branch.split('/').map(encodeURIComponent).join('/');
}

function comparePath(branch: string, base: string): string {
  return `/compare/${base && `${encodeBranch(base)}...`}${encodeBranch(branch)}`;
}

/** For each pattern of host names, the path of the page for a new pull request, relative to the repository's page. */
const PAGES: [RegExp, (branch: string, base: string) => string][] = [
  [/github/, (branch, base) => `${comparePath(branch, base)}?expand=1`],
  [
    /gitlab/,
    (branch, base) =>
      `/-/merge_requests/new?${query({ 'merge_request[source_branch]': branch, 'merge_request[target_branch]': base })}`,
  ],
  [/^bitbucket\.org$/, (branch, base) => `/pull-requests/new?${query({ source: branch, dest: base })}`],
  [/codeberg|gitea|forgejo/, comparePath],
  [
    /^dev\.azure\.com$|\.visualstudio\.com$/,
    (branch, base) => `/pullrequestcreate?${query({ sourceRef: branch, targetRef: base })}`,
  ],
];

/**
 * Finds the page on which to open a pull request. `base` can be empty. A forge that is not recognised by its name
 * usually prints that page during a push, so `output` is the push's output.
 */
export function findPullRequestPage(
  remotes: readonly string[],
  branch: string,
  base: string,
  output: string,
): string | null {
  const sites = remotes.flatMap((remote) => remoteToWebAddress(remote) ?? []);
  for (const site of sites) {
    const page = PAGES.find(([host]) => host.test(site.hostname))?.[1];
    if (page) return site.href.replace(/\/$/, '') + page(branch, base);
  }
  const printed = Array.from(output.matchAll(/^remote:.*?(https?:\/\/\S+)/gm), ([, address = '']) =>
    parseWebAddress(address),
  );
  const isPage = (url: URL | null): boolean =>
    sites.some(({ hostname }) => hostname === url?.hostname) && /pull|merge|compare/.test(url?.pathname ?? '');
  return printed.find(isPage)?.href ?? null;
}
