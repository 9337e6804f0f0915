import { DialogButtons } from '../ui/Dialog.tsx';
import { Form } from '../ui/Form.tsx';
import './models.css';
import { type ReactElement, useId, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import { formatMoney } from '../../electron/protocol/money.ts';
import { formatCost, listCostCaveats } from '../../electron/protocol/prices.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { formatTokenCount, getContextPercent } from '../../electron/protocol/usage.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { LimitFields } from './LimitFields.tsx';
import { readLimitChanges, toLimitInput } from './limitInput.ts';

function UsageDialog({ task, onClose }: { task: Task; onClose(): void }): ReactElement {
  const { requests, input, cached, output, estimated, cost, turnCost, context } = task.usage;
  const formId = useId();
  const [stored] = useState(task.limits);
  const [limits, setLimits] = useState(toLimitInput(stored));
  const { busy, error, run } = useMutation(toast);

  function submit(): void {
    run(async () => {
      await call('model/limit', { task: task.id, ...readLimitChanges(limits, stored) });
      onClose();
    });
  }

  const footer = (
    <DialogButtons busy={busy} onClose={onClose} type="submit" form={formId}>
      Save
    </DialogButtons>
  );
  const figures = {
    'Cost of the task': formatCost(cost),
    'Of that, the latest turn': formatCost(turnCost),
    Requests: requests,
    'Tokens sent': input,
    "Of those, from the provider's cache": cached,
    'Tokens written': output,
  };
  const caveats = [
    ...listCostCaveats(cost),
    ...(cost.unpriced > 0 ? ['You can give a price with the model.'] : []),
    ...(estimated ? ['The server did not count every request, so these are estimates.'] : []),
  ];
  return (
    <Dialog title="Usage and limits" footer={footer} onClose={onClose}>
      {context && (
        <div className="stack">
          <div className="row">
            <strong className="grow">The context is {getContextPercent(context)}% full</strong>
            <span className="muted">
              {context.used.toLocaleString('en')} of {plural(context.size, 'token')}
            </span>
          </div>
          <progress className="context-bar" aria-label="Context" max={context.size} value={context.used} />
          <p className="small muted">
            {task.agent
              ? 'The agent decides what to do when it fills up.'
              : 'Before it fills up, older messages are summarised for the model.'}{' '}
            You keep the whole chat.
            {context.assumed &&
              ' The provider does not tell the size, so it is assumed. You can set it with the model.'}
          </p>
        </div>
      )}
      <dl className="usage-figures">
        {Object.entries(figures).map(([label, figure]) => (
          <div key={label} className="row">
            <dt className="grow">{label}</dt>
            <dd>{figure.toLocaleString('en')}</dd>
          </div>
        ))}
      </dl>
      {caveats.length > 0 && <p className="small muted">{caveats.join(' ')}</p>}
      <Form id={formId} onSubmit={submit}>
        <LimitFields limits={limits} onChange={setLimits} />
      </Form>
      <ErrorNote error={error} />
    </Dialog>
  );
}

/** Shows the task's cost or, if it is not known to have one, its tokens, beside a ring for how full the context is. */
export function UsageButton({ task }: { task: Task }): ReactElement {
  const [open, setOpen] = useState(false);
  const { input, output, cost, context } = task.usage;
  const percent = context ? getContextPercent(context) : 0;
  const tokens = formatTokenCount(input + output);
  const figure = cost.usd ? `${formatMoney(cost.usd)}${cost.unpriced > 0 ? '+' : ''}` : tokens;
  return (
    <>
      <Button
        variant="quiet"
        label={`Usage: ${tokens} tokens, cost ${formatCost(cost)}, context ${percent}% full`}
        onClick={() => setOpen(true)}
      >
        <svg className="context-ring" viewBox="0 0 16 16" aria-hidden="true">
          <circle cx="8" cy="8" r="6" />
          <circle cx="8" cy="8" r="6" pathLength="100" strokeDasharray={`${percent} 100`} />
        </svg>
        <span className="token-count">{figure}</span>
      </Button>
      {open && <UsageDialog task={task} onClose={() => setOpen(false)} />}
    </>
  );
}
