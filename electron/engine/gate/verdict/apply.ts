import type { Verdict } from '../../../protocol/gate.ts';
import type { AppliedPath, CountFiles, Policy } from '../subject.ts';
import { massDeletions } from './deletions.ts';
import { floorIn } from './floor.ts';
import { hostNames } from './names.ts';
import { obeyedCaution } from './obeyed.ts';
import { pathRulesIn } from './paths.ts';
import { toolRules } from './pattern.ts';
import { decide } from './precedence.ts';

const OUTSIDE = 'This path is outside the connected folders, and nothing there can be changed.';

/**
 * Matches a path that is absolute, has an empty or `.` segment, or has a `..` that some operating system would follow.
 */
const ESCAPES = /^$|^[/\\]|(?:^|[/\\])\.\. *(?:[/\\]|$)|(?:^|\/)\.?(?:\/|$)/;

function cautionFor(path: AppliedPath, names: readonly string[]): string | null {
  const obeyed = path.type === 'folder' && path.kind === 'added' ? null : obeyedCaution(names, path.type === 'link');
  if (obeyed) return obeyed;
  if (path.leadsOut && path.kind !== 'deleted') return 'This link points out of the folder.';
  return path.undoable ? null : 'This could not be undone, because what it replaces cannot be saved.';
}

/** Returns one verdict for each path of an apply, in the same order. */
export function applyVerdicts(paths: readonly AppliedPath[], countFiles: CountFiles, policy: Policy): Verdict[] {
  // Allow rules for paths are meant for the file tools, and wildcards for the agent's tools. Neither can allow an
  // apply.
  const rules = policy.rules.filter(
    (rule) => rule.effect !== 'allow' || (rule.kind === 'tool' && !rule.pattern.includes('*')),
  );
  const governing = { ...policy, rules };
  const tool = toolRules('apply', governing);
  const roots = new Map(policy.roots.map((root) => [root.name, { root, rulesFor: pathRulesIn(root, governing) }]));
  const deleted = paths.filter((path) => path.kind === 'deleted' && roots.get(path.folder)?.root.readOnly === false);
  const massDeletion = massDeletions(deleted, countFiles);

  return paths.map((path) => {
    const found = roots.get(path.folder);
    if (!found || ESCAPES.test(path.path)) return decide({ class: 'apply', rules: [], floor: OUTSIDE }, policy.mode);
    const names = hostNames(path.path);
    const cautions = [
      path.kind === 'deleted' ? massDeletion(path) : null,
      cautionFor(path, names),
      ...(path.cautions ?? []),
    ];
    return decide(
      {
        class: 'apply',
        floor: floorIn(found.root, names),
        always: cautions.filter((caution) => caution !== null).join(' '),
        rules: [...tool, ...found.rulesFor(path.path, path.type === 'link')],
      },
      policy.mode,
    );
  });
}
