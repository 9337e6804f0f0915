import type { ComponentProps, ReactElement } from 'react';
import { DEFAULT_LIMITS, formatTokenCount, type LimitChoices, type LimitName } from '../../electron/protocol/usage.ts';
import { TextField } from '../ui/Field.tsx';
import { COST_LIMIT_LABEL, type LimitInput } from './limitInput.ts';

interface CountProps extends Omit<ComponentProps<typeof TextField>, 'value' | 'onChange'> {
  /** Null stands for an empty field. */
  value: number | null;
  onChange(value: number | null): void;
}

export function CountField({ value, onChange, ...rest }: CountProps): ReactElement {
  return (
    <TextField
      type="number"
      min={1}
      max={Number.MAX_SAFE_INTEGER}
      value={value ?? ''}
      onChange={(text) => onChange(text === '' ? null : Number(text))}
      {...rest}
    />
  );
}

const LABELS: Record<LimitName, string> = { steps: 'Steps in one turn', tokens: 'Tokens in one turn' };

const DEFAULTS: Record<LimitName, string> = {
  steps: DEFAULT_LIMITS.steps.toLocaleString('en'),
  tokens: formatTokenCount(DEFAULT_LIMITS.tokens),
};

interface Props {
  limits: LimitInput;
  onChange(limits: LimitInput): void;
}

function LimitField({ name, limits, onChange }: Props & { name: LimitName }): ReactElement {
  const choice = limits[name];
  const choose = (chosen: LimitChoices[LimitName]): void => onChange({ ...limits, [name]: chosen });
  return (
    <div className="stack">
      <CountField
        label={LABELS[name]}
        placeholder={choice === null ? 'No limit' : `Default: ${DEFAULTS[name]}`}
        value={choice === 'default' ? null : choice}
        onChange={(count) => choose(count ?? 'default')}
      />
      <label className="row small">
        <input type="checkbox" checked={choice === null} onChange={() => choose(choice === null ? 'default' : null)} />
        No limit on {name}
      </label>
    </div>
  );
}

export function LimitFields(props: Props): ReactElement {
  return (
    <div className="limit-fields">
      <TextField
        label={COST_LIMIT_LABEL}
        inputMode="decimal"
        placeholder="No limit"
        hint="In US dollars"
        value={props.limits.cost}
        onChange={(cost) => props.onChange({ ...props.limits, cost })}
      />
      <LimitField name="steps" {...props} />
      <LimitField name="tokens" {...props} />
      <p className="small muted">
        At any limit the turn is paused until you continue it. Subagents count too. The step that reaches a limit is
        finished first. With a limit on cost, nothing is sent to a model whose price is unknown, except on OpenRouter:
        it tells the cost with each reply, and the turn is paused after a reply without one. A cached token counts as a
        tenth towards the default, and in full towards a limit of your own. No limit holds for a task with a
        subscription.
      </p>
    </div>
  );
}
