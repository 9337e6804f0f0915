import { type ReactElement, useState } from 'react';
import { getAgentLabel } from '../../electron/protocol/agents.ts';
import type { Effect } from '../../electron/protocol/gate.ts';
import { MODES, type Mode } from '../../electron/protocol/modes.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { useTask, useTasks } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { ErrorNote } from '../ui/Callout.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { EFFECT_LABELS, EFFECT_TONES, taskOptions } from './labels.ts';

const OUTCOMES: Record<Effect, string> = {
  allow: 'It would run.',
  ask: 'It would ask you.',
  deny: 'It would be refused.',
};

const MODE_OPTIONS = Object.fromEntries(Object.entries(MODES).map(([mode, { label }]) => [mode, label]));

interface Trial {
  command: string;
  task?: string;
  mode?: Mode;
}

function Explanation({ trial, revision }: { trial: Trial; revision: number }): ReactElement {
  const { data: verdict, error } = useQuery('rule/explain', trial, revision);
  const agent = useTask(trial.task ?? null)?.agent;
  if (error || !verdict) return <ErrorNote error={error} />;
  const parts = new Map(verdict.parts.map((part) => [part.command, part]));
  return (
    <div className="stack" role="status">
      <p>
        <strong className={EFFECT_TONES[verdict.effect]}>{OUTCOMES[verdict.effect]}</strong>{' '}
        {escapeHidden(verdict.reason)}
      </p>
      {agent && (
        <p className="small warn">
          This holds only if {getAgentLabel(agent.name)} asks. It can also run the command without asking.
        </p>
      )}
      {parts.size > 1 && (
        <ul className="plain-list panel">
          {[...parts.values()].map(({ command, effect, reason }) => (
            <li key={command} className="rule">
              <span className={`tag ${EFFECT_TONES[effect]}`}>{EFFECT_LABELS[effect]}</span>
              <div className="grow">
                <UntrustedLine text={command} />
                <p className="small muted">{escapeHidden(reason)}</p>
              </div>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

export function TryCommand({ revision }: { revision: number }): ReactElement {
  const tasks = useTasks();
  const [command, setCommand] = useState('');
  const [task, setTask] = useState('');
  const [mode, setMode] = useState('');
  const trial: Trial = { command, task: task || undefined, mode: (mode as Mode) || undefined };
  return (
    <section className="panel padded stack" aria-label="Try a command">
      <h2>Try a command</h2>
      <div className="form-row">
        <TextField
          className="grow"
          label="Command"
          placeholder="npm test && git push"
          value={command}
          onChange={setCommand}
        />
        <SelectField
          label="Task"
          value={task}
          options={{ '': 'A new task', ...taskOptions(tasks) }}
          onChange={setTask}
        />
        <SelectField label="Mode" value={mode} options={{ '': "The task's own", ...MODE_OPTIONS }} onChange={setMode} />
      </div>
      {command.trim() ? (
        <Explanation trial={trial} revision={revision} />
      ) : (
        <p className="small muted">See what would happen if the agent proposed it. Nothing is run.</p>
      )}
    </section>
  );
}
