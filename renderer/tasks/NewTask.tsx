import { Gauge } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { isVendorAgent } from '../../electron/protocol/agents.ts';
import type { EffortChoice } from '../../electron/protocol/effort.ts';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { DEFAULT_ISOLATION, getModeSummary, hasFullAccess, ISOLATIONS } from '../../electron/protocol/isolation.ts';
import { MODES } from '../../electron/protocol/modes.ts';
import { PLANNING_SUMMARY } from '../../electron/protocol/plans-and-questions.ts';
import { isCompactCommand } from '../../electron/protocol/slash-commands.ts';
import type { Isolation } from '../../electron/protocol/task.ts';
import { AgentDialog } from '../agents/AgentDialog.tsx';
import { findObstacle } from '../agents/findObstacle.ts';
import { ObstacleNote } from '../agents/ObstacleNote.tsx';
import { useAgents } from '../agents/useAgents.ts';
import { currentTask } from '../app/commands.ts';
import { clearSentText, getDraft, NEW_TASK_KEY, setDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { showTask, useView } from '../app/view.ts';
import { PlanToggle } from '../chat/composer/PlanToggle.tsx';
import { PromptBox } from '../chat/composer/PromptBox.tsx';
import { sendMessage, whileSending } from '../chat/composer/sendMessage.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { moveAttachments } from '../files/attachments.ts';
import { NewTaskFolders } from '../folders/NewTaskFolders.tsx';
import { OversizeNote, useKeepOutCount } from '../folders/OversizeNote.tsx';
import { IsolationDialog } from '../isolation/IsolationDialog.tsx';
import { ISOLATION_ICONS } from '../isolation/icons.ts';
import { useNewIsolation } from '../isolation/useNewIsolation.ts';
import { EffortButton } from '../models/EffortButton.tsx';
import { MachineCheck } from '../settings/MachineCheck.tsx';
import { ModeDialog } from '../settings/ModeDialog.tsx';
import { ModelDialog } from '../settings/ModelDialog.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { AgentChoice, ModelChoice } from './NewTaskChoices.tsx';

const REVIEW = 'and asks before it goes online. You see what it changed, and can undo what you accept.';
const PROMISES: Record<Isolation, string> = {
  vm: `The agent gets a computer of its own, with a copy of your folders, ${REVIEW}`,
  container: `The agent gets a container of its own, with a copy of your folders, ${REVIEW}`,
  fence: `The agent gets a fenced part of this computer, with a copy of your folders, ${REVIEW}`,
  none: 'The agent starts in a copy of your folders, but its commands can reach all that you can.',
};

export function NewTask(): ReactElement {
  const folders = useView((view) => view.newFolders);
  const planning = useView((view) => view.newPlanning);
  const agent = useView((view) => view.newAgent);
  const { isolation, mode, chooseIsolation, chooseMode, resetFullAccess } = useNewIsolation();
  const isFull = hasFullAccess(isolation);
  const isFirst = useOverview(({ tasks }) => tasks.length === 0);
  const revision = useOverview(({ revisions }) => revisions.model);
  const settings = useQuery('model/read', {}, revision).data;
  const model = settings?.model ?? null;
  const takesModel = !agent?.subscription;
  const obstacle = findObstacle({ agent, model, isolation, planning }, useAgents().data);
  const [effort, setEffort] = useState<EffortChoice>('default');
  const [dialog, setDialog] = useState<'agent' | 'model' | 'mode' | 'isolation' | null>(null);
  const { error, oversize, run } = useMutation(toast);
  // An error applies to the choices with which the start failed, so it is hidden once they change.
  const choices = JSON.stringify([folders, agent, model, isolation, planning, useKeepOutCount()]);
  const [tried, setTried] = useState('');
  const refusal = tried === choices ? { error, oversize } : undefined;
  const close = (): void => setDialog(null);

  async function start(prompt: string): Promise<void> {
    setTried(choices);
    // A custom agent may need no model of ours.
    if (takesModel && !model && (!agent || isVendorAgent(agent.name))) throw new Error('Choose a model first.');
    if (isCompactCommand(prompt)) throw new Error('A new task has nothing to summarise.');
    const { id } = await call('task/create', {
      folders,
      mode,
      planning,
      isolation,
      model: takesModel && model ? model : undefined,
      agent: agent?.name,
      subscription: agent?.subscription,
    });
    useView.setState({ newPlanning: false });
    resetFullAccess();
    let problem: string | null = null;
    try {
      if (!agent && effort !== 'default') await call('model/effort', { task: id, effort });
      await sendMessage(id, NEW_TASK_KEY, prompt);
    } catch (failure) {
      // The task exists by now, so the request moves to its draft. Retrying here would create a second task.
      setDraft(id, prompt);
      await moveAttachments(NEW_TASK_KEY, id);
      problem = getErrorMessage(failure);
    }
    clearSentText(NEW_TASK_KEY, prompt);
    // The user may have navigated elsewhere while the files were uploaded.
    if (useView.getState().page === 'task' && !currentTask()) showTask(id);
    if (problem) toast(problem);
  }

  const submit = (prompt: string): void => run(() => whileSending(NEW_TASK_KEY, () => start(prompt)));

  const agentAndModel = (
    <>
      <AgentChoice agent={agent} onChoose={() => setDialog('agent')} />
      {takesModel && <ModelChoice settings={settings} onChoose={() => setDialog('model')} />}
    </>
  );

  return (
    <div className="new-task">
      <div className="stack loose">
        <header>
          <h1>{isFirst ? 'Three steps to your first task' : 'What should the agent work on?'}</h1>
          <p className="muted">{PROMISES[isolation]}</p>
        </header>
        {isFirst ? (
          <ol className="plain-list first-steps stack">
            {[
              ['Check this computer', <MachineCheck key="machine" choice={{ isolation, onChoose: chooseIsolation }} />],
              ['Choose an agent and a model', agentAndModel],
              ['Choose a folder', <NewTaskFolders key="folders" isolation={isolation} refusal={refusal} />],
            ].map(([title, rows]) => (
              <li key={String(title)}>
                <h2 className="unseen">{title}</h2>
                <ul className="plain-list panel choices">{rows}</ul>
              </li>
            ))}
          </ol>
        ) : (
          <ul className="plain-list panel choices">
            <NewTaskFolders isolation={isolation} refusal={refusal} />
            {agentAndModel}
          </ul>
        )}
        <div className="new-request stack">
          {obstacle && (
            <ObstacleNote
              obstacle={obstacle}
              nextSteps={{
                agent: () => setDialog('agent'),
                isolation: () => chooseIsolation(DEFAULT_ISOLATION),
                model: () => setDialog('model'),
                planning: () => useView.setState({ newPlanning: false }),
              }}
            />
          )}
          <PromptBox
            draftKey={NEW_TASK_KEY}
            label="Request"
            placeholder="Describe what you want done. Type @ for a file, / for a command."
            verb="Start"
            scope={{ folders: folders.map(({ path }) => path) }}
            isolation={isolation}
            isBlocked={obstacle !== null}
            warmUp={
              (model || !takesModel) && !obstacle && folders.length > 0 && !isFull ? { folders, isolation } : null
            }
            onSubmit={submit}
          >
            <div className="request-options row wrap grow">
              <Button
                variant="quiet"
                icon={Gauge}
                aria-label={`Change mode: ${MODES[mode].label}`}
                onClick={() => setDialog('mode')}
              >
                {MODES[mode].label}
              </Button>
              {(!agent || planning) && (
                <PlanToggle planning={planning} onChange={(newPlanning) => useView.setState({ newPlanning })} />
              )}
              <Button
                variant={isFull ? 'danger' : 'quiet'}
                icon={ISOLATION_ICONS[isolation]}
                aria-label={`Change isolation: ${ISOLATIONS[isolation].label}`}
                onClick={() => setDialog('isolation')}
              >
                {ISOLATIONS[isolation].label}
              </Button>
              {!agent && <EffortButton choice={effort} onChoose={async (chosen) => setEffort(chosen)} />}
            </div>
          </PromptBox>
          <p className="small muted">
            {planning && !agent && `${PLANNING_SUMMARY} After that: `}
            {getModeSummary(mode, isolation, agent)}
          </p>
          {refusal?.oversize ? (
            <OversizeNote
              oversize={refusal.oversize}
              next={{ verb: 'start', run: () => submit(getDraft(NEW_TASK_KEY)) }}
            />
          ) : (
            <ErrorNote error={refusal?.error ?? null} />
          )}
        </div>
      </div>
      {dialog === 'agent' && (
        <AgentDialog current={agent} onChoose={(newAgent) => useView.setState({ newAgent })} onClose={close} />
      )}
      {dialog === 'model' && <ModelDialog current={model} agent={agent} onClose={close} />}
      {dialog === 'mode' && (
        <ModeDialog
          current={mode}
          isolation={isolation}
          agent={agent}
          onChoose={async (chosen) => chooseMode(chosen)}
          onClose={close}
        />
      )}
      {dialog === 'isolation' && (
        <IsolationDialog
          current={isolation}
          agent={agent}
          subject={chooseIsolation}
          folders={folders}
          onClose={close}
        />
      )}
    </div>
  );
}
