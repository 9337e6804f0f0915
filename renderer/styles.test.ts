import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

// All stylesheets are bundled into one, where two classes with the same name would style each other's elements.
test('no class is defined in two stylesheets', () => {
  const defined = globSync('**/*.css', { cwd: import.meta.dirname }).flatMap((file) => {
    const css = readFileSync(join(import.meta.dirname, file), 'utf8');
    return [...new Set(css.match(/^\.[\w-]+(?=(,| \{)$)/gm))];
  });
  expect(defined).toContain('.pictures');
  expect(defined.filter((name, at) => defined.indexOf(name) !== at)).toEqual([]);
});
