import { Check, ChevronRight } from 'lucide-react';
import { memo, type ReactElement, type ReactNode, useState } from 'react';
import { UNASKED_LABEL } from '../../electron/protocol/agent-cautions.ts';
import { getApplyChanges } from '../../electron/protocol/changes.ts';
import { type Action, EXTERNAL_AGENT, isUnasked } from '../../electron/protocol/gate.ts';
import { PROPOSE_PLAN, parsePlan, parseQuestion } from '../../electron/protocol/plans-and-questions.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ActionArguments } from '../actions/ActionArguments.tsx';
import { ACTION_STATES, getActionLabels, summariseAction } from '../actions/describe.ts';
import { ChangedPaths } from '../changes/PathList.tsx';
import { useOverview } from '../engine/store.ts';
import { ModelPictures, TaskFiles } from '../files/TaskFiles.tsx';
import { ExternalCallTag } from '../mcp/ExternalCallTag.tsx';
import { OutputBox } from '../ui/CodeBox.tsx';
import { capitalise } from '../ui/format.ts';
import { Spinner } from '../ui/Spinner.tsx';
import { UntrustedText } from '../ui/UntrustedText.tsx';
import { PlanSteps } from './Plan.tsx';

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with the escape character
const COLOUR_CODES = /\x1b\[[0-9;]*m/g;

/** An apply has the state `failed` when any path was held back, even though the other paths were written. */
const INCOMPLETE = { words: 'Incomplete', tone: 'warn' };
/** A host's row records a decision. The connection that asked may have given up long before. */
const ALLOWED = { words: 'Allowed', tone: 'muted' };
const PAUSED = { words: 'Paused', tone: 'warn' };
const NOT_RUN = { words: 'Not run', tone: 'warn' };

const PLAN_STATES: Partial<Record<Action['state'], { words: string; tone: string }>> = {
  done: { words: 'Accepted', tone: 'muted' },
  rejected: { words: 'Not accepted', tone: 'muted' },
  superseded: { words: 'Not accepted', tone: 'muted' },
};

function describeState({ kind, state, tool }: Action): { words: string; tone: string } {
  if (tool === PROPOSE_PLAN) return PLAN_STATES[state] ?? ACTION_STATES[state];
  if (state === 'superseded') return NOT_RUN;
  if (kind === 'network' && state === 'done') return ALLOWED;
  return kind === 'apply' && state === 'failed' ? INCOMPLETE : ACTION_STATES[state];
}

function Output({ text }: { text: string }): ReactElement {
  return (
    <OutputBox label="Output">
      <UntrustedText text={text.replace(COLOUR_CODES, '').replace(/\r\n?/g, '\n')} />
    </OutputBox>
  );
}

/** Explains why an action did not simply run, or gives the answer to a question. It shows even in a collapsed row. */
function getRemark(action: Action): string | undefined {
  const { state, reason, verdict } = action;
  if (state === 'superseded' || (state === 'unknown' && action.server)) return action.output;
  if (state === 'done' && parseQuestion(action)) return reason ? `Your answer: ${reason}` : 'You left it to the agent.';
  // The feedback on a plan follows as a message.
  if (state === 'rejected' && reason && action.tool !== PROPOSE_PLAN) return `Reason given: ${reason}`;
  return state === 'denied' ? verdict.reason : ACTION_STATES[state].explanation;
}

interface Props {
  action: Action;
  /** For a `delegate` action, the name on the subagent's approval cards. It is known once the subagent has acted. */
  subagent?: string;
  /** For a `delegate` action, the subagent's conversation. */
  children?: ReactNode;
}

export const ActionRow = memo(function ActionRow({ action, subagent, children }: Props): ReactElement {
  const [toggled, setToggled] = useState<boolean | null>(null);
  const open = toggled ?? Boolean(children);
  const { icon: Icon, verb: usualVerb } = getActionLabels(action);
  const verb = subagent ? capitalise(escapeLine(subagent)) : usualVerb;
  const isPaused = useOverview(
    ({ tasks }) =>
      action.tool === 'delegate' &&
      action.state === 'running' &&
      tasks.some(({ id, state }) => id === action.task && state === 'paused'),
  );
  const { words, tone } = isPaused ? PAUSED : describeState(action);
  const gist = subagent ? '' : escapeLine(summariseAction(action));
  const remark = getRemark(action);
  const steps = action.state === 'done' ? parsePlan(action) : undefined;
  // A plan changes nothing, so no agent asks before it shows one.
  const showsUnasked = isUnasked(action) && !steps;
  const offers = action.tool === 'offer_file' && action.state === 'done';
  const isScreenshot = action.tool === 'browser' && action.arguments.action === 'screenshot';
  const showPictures = action.state === 'done' && (open || isScreenshot);
  // The output is left out where a remark, a plan, an offered file or a subagent's last message already says the same.
  const hasOutput = action.output !== '' && !remark && !steps && !offers && !(children && action.state === 'done');
  // The label of an incomplete apply counts what was tried, and only its output says how much was written.
  const showsOutputAtFirst = action.state === 'running' || (action.kind === 'apply' && action.state === 'failed');
  const showOutput = hasOutput && (open || (toggled === null && showsOutputAtFirst));

  return (
    <article className="action" aria-label={`${verb} ${gist}`.trim()}>
      {action.agent === EXTERNAL_AGENT && <ExternalCallTag name={action.agentName} />}
      <button type="button" className="action-head row" aria-expanded={open} onClick={() => setToggled(!open)}>
        <ChevronRight className="chevron muted" />
        <Icon className="muted" />
        <span className={gist ? 'action-verb' : 'clip'}>{verb}</span>
        <code className="exact clip grow muted">{gist}</code>
        {showsUnasked && <span className="tag">{UNASKED_LABEL}</span>}
        <span className={`action-state row small ${tone}`}>
          {action.state === 'running' && !isPaused && <Spinner />}
          {action.state === 'done' && !showsUnasked && <Check className="good" />}
          {steps ? 'Updated' : words}
        </span>
      </button>
      {(open || showOutput || remark || offers || showPictures) && (
        <div className="action-body stack">
          {remark && <p className="small muted">{escapeHidden(remark)}</p>}
          {open && showsUnasked && (
            <p className="small muted">{escapeHidden(action.verdict.reason)} This is its own report of what it did.</p>
          )}
          {open && children && <div className="subagent">{children}</div>}
          {open && action.kind === 'apply' && <ChangedPaths changes={getApplyChanges(action)} />}
          {open &&
            !children &&
            action.kind !== 'apply' &&
            (steps ? <PlanSteps steps={steps} /> : <ActionArguments action={action} />)}
          {showOutput && <Output text={action.output} />}
          {showPictures && <ModelPictures owner={action.id} />}
          {offers && <TaskFiles task={action.task} owner={action.id} />}
        </div>
      )}
    </article>
  );
});
