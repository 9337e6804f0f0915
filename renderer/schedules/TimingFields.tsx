import type { ReactElement } from 'react';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, WarningNote } from '../ui/Callout.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';
import {
  DAY_NAMES,
  describeSkippedMonths,
  findTimingProblem,
  formatDayOfMonth,
  hasTimeOfDay,
  INTERVAL_LABELS,
  LAST_DAY,
  REPEAT_LABELS,
  type Timing,
  toCron,
} from './timing.ts';
import { formatRunTime } from './wording.ts';

const DAYS_OF_MONTH = [...Array.from({ length: 31 }, (_, index) => String(index + 1)), LAST_DAY];
const DAY_OF_MONTH_LABELS = Object.fromEntries(DAYS_OF_MONTH.map((day) => [day, formatDayOfMonth(day)]));
const MONDAY_FIRST = [1, 2, 3, 4, 5, 6, 0];

function DayChoices({ days, onChange }: { days: number[]; onChange(days: number[]): void }): ReactElement {
  return (
    <fieldset className="week-days row wrap" aria-label="Days">
      {MONDAY_FIRST.map((day) => (
        <label key={day} className="row">
          <input
            type="checkbox"
            aria-label={DAY_NAMES[day]}
            checked={days.includes(day)}
            onChange={({ target }) => onChange(target.checked ? [...days, day] : days.filter((each) => each !== day))}
          />
          {DAY_NAMES[day]?.slice(0, 3)}
        </label>
      ))}
    </fieldset>
  );
}

/** Shows an expression as the engine reads it: in words, and with its next times. */
export function NextTimes({ cron }: { cron: string }): ReactElement {
  const { data, error } = useQuery('schedule/times', { cron });
  return (
    <div className="next-times small" role="status" aria-label="Next times">
      <WarningNote warning={error} />
      {data && !error && (
        <>
          <p>
            <strong>{data.words}.</strong> <span className="muted">The next times, in the time zone {data.zone}:</span>
          </p>
          <ul className="plain-list row wrap">
            {data.next.map((time) => (
              <li key={time}>{formatRunTime(time, data.zone)}</li>
            ))}
          </ul>
        </>
      )}
    </div>
  );
}

export function TimingFields({ timing, onChange }: { timing: Timing; onChange(timing: Timing): void }): ReactElement {
  const { repeat } = timing;
  const edit = (change: Partial<Timing>): void => onChange({ ...timing, ...change });
  const cron = toCron(timing);
  const skipped = describeSkippedMonths(timing);
  return (
    <>
      <div className="form-row">
        <SelectField
          label="Repeat"
          value={repeat}
          options={REPEAT_LABELS}
          // An expression starts from the times that were chosen in plain words, unless one has been typed.
          onChange={(chosen) => edit({ repeat: chosen, cron: timing.cron || (chosen === 'cron' && cron) || '' })}
        />
        {repeat === 'monthly' && (
          <SelectField
            label="On the"
            value={timing.dayOfMonth}
            options={DAY_OF_MONTH_LABELS}
            onChange={(dayOfMonth) => edit({ dayOfMonth })}
          />
        )}
        {repeat === 'interval' && (
          <SelectField
            label="Every"
            value={timing.interval}
            options={INTERVAL_LABELS}
            onChange={(interval) => edit({ interval })}
          />
        )}
        {hasTimeOfDay(timing) && (
          <TextField label="At" type="time" value={timing.time} onChange={(time) => edit({ time })} />
        )}
        {repeat === 'cron' && (
          <TextField
            className="grow"
            label="Minute, hour, day, month and weekday"
            placeholder="0 8 * * 1-5"
            maxLength={200}
            value={timing.cron}
            onChange={(text) => edit({ cron: text })}
          />
        )}
      </div>
      {repeat === 'days' && <DayChoices days={timing.days} onChange={(days) => edit({ days })} />}
      {skipped && (
        <Callout tone="warn">
          <div className="offer row wrap">
            <p>{skipped}</p>
            <Button onClick={() => edit({ dayOfMonth: LAST_DAY })}>Use the last day</Button>
          </div>
        </Callout>
      )}
      <WarningNote warning={findTimingProblem(timing)} />
      {cron && <NextTimes cron={cron} />}
    </>
  );
}
