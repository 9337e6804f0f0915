import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory, writeTree } from '../../testing/tree.ts';
import { rebaseRuleLines } from './outer-rules.ts';

const FILES = ['a.log', 'keep.log', 'out/o', 'src/out/o', 'src/a.ts', 'src/gen/g.ts', 'top', 'src/top', 'with space'];

test.for([
  '*.log\n!keep.log',
  '/top\n/apps/web/top\napps/api/src',
  'apps/*/out/',
  '**/out',
  'apps/**/gen/*.ts',
  '**/web/src\n!/apps/web/src/',
  'apps/w[ae]b/**\n!apps/web/src/\n!*.ts',
  '# top\r\napps/web/with space  \r\n',
])("the rules %j hold in a package's own repository as they do in the whole one", (text) => {
  const directory = temporaryDirectory();
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const untracked = (top, prefix, rules) => {
    writeTree(directory, {
      ...Object.fromEntries(FILES.map((path) => [`${top}/${prefix}${path}`, ''])),
      [`${top}/rules`]: rules,
    });
    execFileSync('git', ['init', '-q'], { cwd: join(directory, top) });
    const list = ['ls-files', '--others', '--exclude=/rules', `--exclude-from=${join(directory, top, 'rules')}`];
    return execFileSync('git', list, { cwd: join(directory, top, prefix), encoding: 'utf8' });
  };
  expect(untracked('alone', '', rebaseRuleLines(text, 'apps/web/', 'ignore').join('\n'))).toBe(
    untracked('whole', 'apps/web/', text),
  );
});

test('attributes and macros stay with their patterns', () => {
  const text =
    '[attr]big filter=lfs -text\n*.png big\n"apps/web/my files/*" -text\n  apps/*/f.txt eol=crlf\napps/api/** big';
  expect(rebaseRuleLines(text, 'apps/web/', 'attributes')).toEqual([
    '[attr]big filter=lfs -text',
    '*.png big',
    '"/my files/*" -text',
    '/f.txt eol=crlf',
  ]);
});
