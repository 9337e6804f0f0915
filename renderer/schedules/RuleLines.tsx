import type { ReactElement } from 'react';
import type { Rule } from '../../electron/protocol/gate.ts';
import { EFFECT_LABELS, EFFECT_TONES, RULE_KIND_LABELS } from '../rules/labels.ts';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

/** Lists the rules that a schedule will get when it is saved. */
export function RuleLines({ rules }: { rules: Pick<Rule, 'effect' | 'kind' | 'pattern'>[] }): ReactElement {
  return (
    <ul className="plain-list" aria-label="Rules that it gets">
      {rules.map(({ effect, kind, pattern }) => (
        <li key={`${effect} ${kind} ${pattern}`}>
          <span className={`tag ${EFFECT_TONES[effect]}`}>{EFFECT_LABELS[effect]}</span>{' '}
          <span className="muted">{RULE_KIND_LABELS[kind]}</span> <UntrustedLine text={pattern} />
        </li>
      ))}
    </ul>
  );
}
