import { expect, test } from 'vitest';
import { Mode } from '../../../protocol/modes.ts';
import { makePolicy } from './testing/policy.ts';
import { judgeAction } from './verdict.ts';

const service = { kind: 'searxng', url: 'https://search.test' };
const judge = (mode, rules, searchService = service) =>
  judgeAction({ class: 'search', tool: 'web_search', service }, { ...makePolicy(mode, rules), searchService }).effect;

test.each(Mode.options)('in the mode %s, a search runs unasked only by a rule that names it', (mode) => {
  expect(judge(mode, [])).toBe('ask');
  expect(judge(mode, ['allow tool *', 'allow tool web_*', 'allow host search.test'])).toBe('ask');
  expect(judge(mode, ['allow tool web_search'])).toBe('allow');
  expect(judge(mode, ['allow tool web_search', 'deny tool web_*'])).toBe('deny');
  expect(judge(mode, ['allow tool web_search'], { ...service, url: 'https://other.test' })).toBe('deny');
});
