import type { ReactElement } from 'react';
import { type Ceiling, describeCeiling, type SchedulePreview } from '../../electron/protocol/schedules.ts';
import { WarningNote } from '../ui/Callout.tsx';
import { TextField } from '../ui/Field.tsx';
import { COST_LABEL, type ScheduleDraft, TOKENS_LABEL } from './draft.ts';

const SET_PRICE = 'You can give its price under More settings, where you choose the model.';

function UnknownPriceNote({ ceiling }: { ceiling: Ceiling }): ReactElement {
  if (ceiling.cost === null)
    return <p className="small muted">This model's price is unknown, so only tokens count. {SET_PRICE}</p>;
  return (
    <WarningNote
      warning={`This model's price is unknown, so a limit on cost pauses every run before it begins. ${SET_PRICE} Or write "none" as the cost.`}
    />
  );
}

interface Props {
  draft: ScheduleDraft;
  preview: SchedulePreview | null;
  /** This says why the fields cannot be read. */
  problem: string | null;
  onChange(change: Partial<ScheduleDraft>): void;
}

export function CeilingFields({ draft, preview, problem, onChange }: Props): ReactElement {
  return (
    <>
      <div className="form-row">
        <TextField
          label={COST_LABEL}
          inputMode="decimal"
          placeholder="Default, in US dollars"
          value={draft.cost}
          onChange={(cost) => onChange({ cost })}
        />
        <TextField
          label={TOKENS_LABEL}
          inputMode="numeric"
          placeholder="Default"
          value={draft.tokens}
          onChange={(tokens) => onChange({ tokens })}
        />
      </div>
      <WarningNote warning={problem} />
      {!problem && preview && (
        <>
          <p role="status">
            {describeCeiling(preview.ceiling)}{' '}
            <span className="muted">It then waits for you to continue it. A token is about a short word.</span>
          </p>
          {preview.isPriceUnknown && <UnknownPriceNote ceiling={preview.ceiling} />}
        </>
      )}
    </>
  );
}
