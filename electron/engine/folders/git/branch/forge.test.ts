import { expect, test } from 'vitest';
import { findPullRequestPage } from './forge.ts';

const GITHUB = 'https://github.com/team/shop/compare/main...fix/a%23b?expand=1';

test.for([
  ['git@github.com:team/shop.git', GITHUB],
  ['ssh://git@ssh.github.com:443/team/shop.git', GITHUB],
  ['git@github.com-work:team/shop', GITHUB],
  ['https://me:password@github.com/team/shop.git/', GITHUB],
  [
    'https://gitlab.example.test:8443/group/sub/shop.git',
    'https://gitlab.example.test:8443/group/sub/shop/-/merge_requests/new?merge_request%5Bsource_branch%5D=fix%2Fa%23b&merge_request%5Btarget_branch%5D=main',
  ],
  ['git@bitbucket.org:team/shop.git', 'https://bitbucket.org/team/shop/pull-requests/new?source=fix%2Fa%23b&dest=main'],
  ['ssh://git@codeberg.org/team/shop.git', 'https://codeberg.org/team/shop/compare/main...fix/a%23b'],
  [
    'git@ssh.dev.azure.com:v3/company/project/shop',
    'https://dev.azure.com/company/project/_git/shop/pullrequestcreate?sourceRef=fix%2Fa%23b&targetRef=main',
  ],
  ['/srv/github/shop.git', null],
  ['C:/github/shop.git', null],
  ['file://github.com/shop.git', null],
  ['git@code.example.test:team/shop.git', null],
])('the page for a pull request on %s', ([remote, page]) => {
  expect(findPullRequestPage([remote], 'fix/a#b', 'main', '')).toBe(page);
});

test('the page that an unknown forge prints is used, if it is on that forge', () => {
  const page = (host) => `https://${host}/team/shop/pulls/new/fix`;
  const output = `remote: See ${page('elsewhere.test')}\nremote: Create a pull request:\nremote:   ${page('code.example.test')}  \n`;
  expect(findPullRequestPage(['git@code.example.test:team/shop.git'], 'fix', '', output)).toBe(
    page('code.example.test'),
  );
});
