import type { Verdict } from '../../../protocol/gate.ts';
import type { AppliedPath, CountFiles, Policy } from '../subject.ts';
import { findAutoExecutedCaution } from './auto-executed-paths.ts';
import { findFloorReason } from './floor.ts';
import { detectMassDeletions } from './mass-deletions.ts';
import { toFoldedSegments } from './path-folding.ts';
import { createPathRuleMatcher } from './paths.ts';
import { findToolRules } from './pattern.ts';
import { holdApplyWhilePlanning } from './planning.ts';
import { resolveVerdict } from './precedence.ts';

const OUTSIDE_REASON = 'This path is outside the connected folders, and nothing there can be changed.';

/**
 * Matches a path that is absolute, has an empty or `.` segment, or has a `..` that some operating system would follow.
 */
const ESCAPING_PATH = /^$|^[/\\]|(?:^|[/\\])\.\. *(?:[/\\]|$)|(?:^|\/)\.?(?:\/|$)/;

function findCaution(path: AppliedPath, names: readonly string[]): string | null {
  const autoExecuted =
    path.type === 'folder' && path.kind === 'added' ? null : findAutoExecutedCaution(names, path.type === 'link');
  if (autoExecuted) return autoExecuted;
  if (path.leadsOut && path.kind !== 'deleted') return 'This link points out of the folder.';
  return path.undoable ? null : 'This could not be undone, because what it replaces cannot be saved.';
}

/** Returns one verdict for each path of an apply, in the same order. */
export function computeApplyVerdicts(paths: readonly AppliedPath[], countFiles: CountFiles, policy: Policy): Verdict[] {
  // Allow rules for paths are meant for the file tools, and wildcards for the agent's tools. Neither can allow an
  // apply.
  const rules = policy.rules.filter(
    (rule) => rule.effect !== 'allow' || (rule.kind === 'tool' && !rule.pattern.includes('*')),
  );
  const applyPolicy = { ...policy, rules };
  const tool = findToolRules('apply', applyPolicy);
  const roots = new Map(
    policy.roots.map((root) => [root.name, { root, rulesFor: createPathRuleMatcher(root, applyPolicy) }]),
  );
  const deleted = paths.filter((path) => path.kind === 'deleted' && roots.get(path.folder)?.root.readOnly === false);
  const massDeletion = detectMassDeletions(deleted, countFiles);

  return paths.map((path) => {
    const found = roots.get(path.folder);
    if (!found || ESCAPING_PATH.test(path.path))
      return resolveVerdict({ class: 'apply', rules: [], floor: OUTSIDE_REASON }, policy.mode);
    const names = toFoldedSegments(path.path);
    const cautions = [
      path.kind === 'deleted' ? massDeletion(path) : null,
      findCaution(path, names),
      ...(path.cautions ?? []),
    ];
    const verdict = resolveVerdict(
      {
        class: 'apply',
        floor: findFloorReason(found.root, names),
        always: cautions.filter((caution) => caution !== null).join(' '),
        rules: [...tool, ...found.rulesFor(path.path, path.type === 'link')],
      },
      policy.mode,
    );
    return holdApplyWhilePlanning(verdict, policy);
  });
}
