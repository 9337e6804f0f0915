import { ChevronRight, Circle, CircleCheck, CircleDot, ListTodo } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { type PlanStep, parsePlan } from '../../electron/protocol/plans-and-questions.ts';
import { escapeProse } from '../../electron/protocol/text/hidden-characters.ts';
import { isMessage, type TimelineItem } from './timeline.ts';

const STATUS_ICONS = {
  pending: <Circle className="muted" role="img" aria-label="To do" />,
  active: <CircleDot className="accent" role="img" aria-label="Under way" />,
  done: <CircleCheck className="good" role="img" aria-label="Done" />,
};

export function PlanSteps({ steps }: { steps: readonly PlanStep[] }): ReactElement {
  return (
    <ol className="plain-list steps">
      {steps.map(({ text, status }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a step has only its place
        <li key={index} className={status === 'done' ? 'step muted' : 'step'}>
          {STATUS_ICONS[status]}
          {escapeProse(text)}
        </li>
      ))}
    </ol>
  );
}

/** Returns the steps of the latest plan, or none if that plan was finished before the user's latest message. */
export function currentPlan(items: readonly TimelineItem[]): PlanStep[] {
  const at = items.findLastIndex((item) => !isMessage(item) && item.tool === 'plan' && item.state === 'done');
  const item = items[at];
  const steps = (item && !isMessage(item) && parsePlan(item)) || [];
  const askedSince = items.findLastIndex((each) => isMessage(each) && each.role === 'user') > at;
  return askedSince && steps.every(({ status }) => status === 'done') ? [] : steps;
}

/** Shows the current plan above the composer, where it stays visible however far the chat has moved on. */
export function Plan({ steps }: { steps: readonly PlanStep[] }): ReactElement | null {
  const [open, setOpen] = useState(false);
  if (steps.length === 0) return null;
  const done = steps.filter(({ status }) => status === 'done').length;
  const active = steps.find(({ status }) => status === 'active');
  return (
    <section className="plan action" aria-label="Plan">
      <button type="button" className="action-head row" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight className="chevron muted" />
        <ListTodo className="muted" />
        <span className="clip grow">{active && !open ? escapeProse(active.text) : 'Plan'}</span>
        <span className="action-state small muted">
          {done} of {steps.length} done
        </span>
      </button>
      {open && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can only scroll what it can focus
        <div className="action-body" tabIndex={0}>
          <PlanSteps steps={steps} />
        </div>
      )}
    </section>
  );
}
