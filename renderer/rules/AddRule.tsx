import type { ReactElement } from 'react';
import * as z from 'zod';
import { Effect, RuleKind, type RuleScope } from '../../electron/protocol/gate.ts';
import { useFormDraft, useSensitiveDraft } from '../app/drafts.ts';
import { call } from '../engine/connection.ts';
import { useTasks } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useSchedules } from '../schedules/useSchedules.ts';
import { formatScheduleName } from '../schedules/wording.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { formatFolderNames, formatTaskTitle } from '../ui/format.ts';
import { EFFECT_LABELS, RULE_KIND_LABELS } from './labels.ts';

const PATTERNS: Record<RuleKind, { example: string; meaning: string }> = {
  command: { example: 'npm test', meaning: 'Matches commands that start with these words.' },
  path: { example: 'src/private', meaning: 'Matches this file or folder, and all that is inside it.' },
  tool: {
    example: 'edit_file',
    meaning:
      'Matches every use of this tool. Only a rule that names it allows a remote MCP server (mcp__NAME__*) or a credential route (route:NAME).',
  },
  host: { example: '*.example.com', meaning: 'Matches a name, *.name or an address, with an optional :port.' },
};

const Choices = z.object({ effect: Effect, kind: RuleKind, where: z.string() });
const FIRST_CHOICES: z.infer<typeof Choices> = { effect: 'allow', kind: 'command', where: 'everywhere' };

interface ScopeOption {
  words: string;
  scope: RuleScope;
  task?: string;
  schedule?: string;
}

/** With `schedule`, the rule is for that schedule, and the form does not ask where it holds. */
export function AddRule({ schedule }: { schedule?: string }): ReactElement {
  const tasks = useTasks();
  const schedules = useSchedules().data ?? [];
  const key = `/new-rule/${schedule ?? 'settings'}`;
  const choices = useFormDraft(key, Choices, FIRST_CHOICES);
  const { effect, kind, where } = choices.value;
  const { value: pattern, set: setPattern, markSent } = useSensitiveDraft(`${key}/pattern`);
  const { busy, error, run } = useMutation();

  const places = new Map<string, ScopeOption>([['everywhere', { words: 'Everywhere', scope: 'everywhere' }]]);
  for (const task of tasks) {
    places.set(`project ${task.project}`, {
      words: `Project: ${formatFolderNames(task)}`,
      scope: 'project',
      task: task.id,
    });
  }
  for (const each of schedules) {
    places.set(`schedule ${each.id}`, {
      words: `Schedule: ${formatScheduleName(each)}`,
      scope: 'schedule',
      schedule: each.id,
    });
  }
  for (const task of tasks) {
    places.set(`task ${task.id}`, { words: `Task: ${formatTaskTitle(task)}`, scope: 'task', task: task.id });
  }

  const placeLabels = Object.fromEntries([...places].map(([id, { words }]) => [id, words]));

  async function add(): Promise<void> {
    const place = places.get(schedule ? `schedule ${schedule}` : where);
    if (!place) throw new Error('That task or schedule has been removed. Choose again where the rule holds.');
    await call('rule/add', { effect, kind, pattern, scope: place.scope, task: place.task, schedule: place.schedule });
    markSent();
  }

  return (
    <Form className="panel padded stack" aria-label="Add a rule" onSubmit={() => run(add)}>
      <h2>Add a rule</h2>
      <div className="form-row">
        <SelectField
          label="Effect"
          value={effect}
          options={EFFECT_LABELS}
          onChange={(chosen) => choices.set({ effect: chosen })}
        />
        <SelectField
          label="Kind"
          value={kind}
          options={RULE_KIND_LABELS}
          onChange={(chosen) => choices.set({ kind: chosen })}
        />
        <TextField
          className="grow"
          label="Pattern"
          required
          placeholder={PATTERNS[kind].example}
          value={pattern}
          onChange={setPattern}
        />
        {!schedule && (
          <SelectField
            label="Where"
            value={where}
            options={places.has(where) ? placeLabels : { [where]: 'Choose…', ...placeLabels }}
            onChange={(chosen) => choices.set({ where: chosen })}
          />
        )}
        <Button type="submit" disabled={busy}>
          Add
        </Button>
      </div>
      <p className="small muted">{PATTERNS[kind].meaning}</p>
      <ErrorNote error={error} />
    </Form>
  );
}
