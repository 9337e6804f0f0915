import type { ComponentProps, ReactElement } from 'react';
import { LIMITS } from '../../electron/protocol/limits.ts';
import type { TurnLimits } from '../../electron/protocol/usage.ts';
import { TextField } from '../kit/Field.tsx';

interface CountProps extends Omit<ComponentProps<typeof TextField>, 'value' | 'onChange'> {
  /** Null for an empty field. */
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

export function LimitFields({
  limits,
  onChange,
}: {
  limits: TurnLimits;
  onChange(limits: TurnLimits): void;
}): ReactElement {
  return (
    <div className="limit-fields">
      <CountField
        label="Steps in one turn"
        placeholder={`${LIMITS.stepsPerAgent} for each agent`}
        value={limits.steps}
        onChange={(steps) => onChange({ ...limits, steps })}
      />
      <CountField
        label="Tokens in one turn"
        placeholder="No limit"
        value={limits.tokens}
        onChange={(tokens) => onChange({ ...limits, tokens })}
      />
      <p className="small muted">
        At either limit the agent pauses until you write to it. Subagents and cached tokens count too.
      </p>
    </div>
  );
}
