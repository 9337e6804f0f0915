import { CircleAlert, CircleCheck, TriangleAlert } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { DoctorCheck, SandboxDiagnosis, SetupStep } from '../../electron/protocol/doctor.ts';
import { hasFullAccess, ISOLATIONS, type IsolationReport, sortByStrength } from '../../electron/protocol/isolation.ts';
import type { Isolation } from '../../electron/protocol/task.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { usePolling, useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { Spinner } from '../ui/Spinner.tsx';
import { SaveReport } from './SaveReport.tsx';
import { SetupSteps } from './SetupSteps.tsx';

const POLL_MS = 1000;

interface Summary {
  icon: ReactElement;
  title: string;
  words: string;
}

interface Props {
  withReport?: boolean;
  /** The isolation of the task that is about to be made. With this, a container is offered where there is no VM. */
  choice?: { isolation: Isolation; onChoose(isolation: Isolation): void };
}

/** Lists the confining isolations that work here, the strongest first. */
function listUsable(diagnosis: SandboxDiagnosis | null): IsolationReport[] {
  return sortByStrength(diagnosis?.isolation ?? []).filter(({ name, available }) => available && !hasFullAccess(name));
}

function summariseChoice({ name, mechanism }: IsolationReport): Summary {
  const words = `The agent will work in a ${ISOLATIONS[name].label.toLowerCase()}: ${escapeLine(mechanism)}.`;
  return { icon: <CircleCheck className="good" />, title: 'This computer is ready', words };
}

function summariseDiagnosis(diagnosis: SandboxDiagnosis | null): Summary {
  if (!diagnosis)
    return {
      icon: <Spinner />,
      title: 'Checking this computer…',
      words: 'This usually takes a few seconds, and at worst a few minutes.',
    };
  const usable = listUsable(diagnosis).map(({ name }) => ISOLATIONS[name]);
  if (!usable.some(({ hasOwnKernel }) => hasOwnKernel)) {
    const others = usable.map(({ label }) => `the ${label.toLowerCase()}`).join(' or ');
    const offer = others && ` For a new task you can choose ${others}, which works here and is a weaker boundary.`;
    const words = `The agent does not run without its virtual machine, and nothing takes its place by itself.${offer}`;
    return { icon: <CircleAlert className="bad" />, title: 'This computer is not ready yet', words };
  }
  if (diagnosis.checks.some(({ ok }) => !ok)) {
    const words = 'Tasks may fail until this is mended.';
    return { icon: <CircleAlert className="bad" />, title: 'This computer has a problem', words };
  }
  if (diagnosis.accelerator === 'tcg') {
    const words = 'It emulates the sandbox in software, which is slower and a weaker boundary.';
    return { icon: <TriangleAlert className="warn" />, title: 'This computer is ready, but slow', words };
  }
  const words = `The agent will work in a ${diagnosis.isolation[0]?.mechanism}.`;
  return { icon: <CircleCheck className="good" />, title: 'This computer is ready', words };
}

/** Lists the problems and then the warnings, without those that the summary or the set-up steps explain. */
function listNotes(checks: readonly DoctorCheck[], steps: readonly SetupStep[] | undefined): DoctorCheck[] {
  return [
    ...checks.filter(({ name, ok }) => !ok && !(steps && name === 'qemu')),
    ...checks.filter(({ name, warning }) => warning && name !== 'accelerator'),
  ];
}

/** Polls the current step of the image build while `building` is true. */
function useBuildStep(building: boolean): string | null {
  const progress = useQuery('sandbox/progress', building ? {} : null);
  usePolling(progress, POLL_MS, building);
  return progress.data?.step ?? null;
}

/** A list row that says whether a sandbox can run on this computer, and how to fix each problem. */
export function MachineCheck({ withReport = false, choice }: Props): ReactElement {
  const [round, setRound] = useState({ count: 0, recheck: false });
  const { data, stale, error } = useQuery('doctor/run', { recheck: round.recheck }, round.count);
  const build = useMutation();
  const step = useBuildStep(build.busy);
  const usable = stale ? [] : listUsable(data);
  // The VM's problems do not matter to a task in another isolation.
  const chosen = usable.find(({ name }) => name === choice?.isolation && !ISOLATIONS[name].hasOwnKernel);
  const checks = stale || build.busy || chosen ? [] : (data?.checks ?? []);
  const problems = checks.filter(({ ok }) => !ok);
  // The steps stay in view during a new check, so that one that is under way keeps its progress and its error.
  const steps = build.busy || chosen ? undefined : data?.setupSteps;
  const canBuild =
    problems.some(({ name }) => name === 'image') && !problems.some(({ name }) => name === 'qemu' || name === 'vfkit');
  const check = (recheck: boolean): void => setRound(({ count }) => ({ count: count + 1, recheck }));
  const { icon, title, words } = build.busy
    ? {
        icon: <Spinner />,
        title: 'Building the sandbox. This takes a few minutes, once.',
        words: escapeLine(step ?? ''),
      }
    : chosen
      ? summariseChoice(chosen)
      : summariseDiagnosis(stale ? null : (data ?? { isolation: [], accelerator: null, checks: [] }));

  return (
    <li className="folder-item stack" aria-label="This computer">
      <div className="row">
        {icon}
        <div className="grow" role="status">
          <strong>{title}</strong>
          <p className="small muted">{words}</p>
        </div>
        {choice && !chosen && usable[0]?.name === 'container' && (
          <Button onClick={() => choice.onChoose('container')}>Use a container</Button>
        )}
        {canBuild ? (
          <Button
            variant="primary"
            onClick={() => build.run(() => call('sandbox/prepare', {}).then(() => check(false)))}
          >
            Build it now
          </Button>
        ) : (
          <Button disabled={stale || build.busy} onClick={() => check(true)}>
            Check again
          </Button>
        )}
      </div>
      <div className="folder-detail stack">
        <ErrorNote error={build.error ?? error} />
        {steps && <SetupSteps steps={steps} onDone={() => check(true)} />}
        {listNotes(checks, steps).map(({ name, ok, detail }) => (
          <Callout key={name} tone={ok ? 'muted' : 'warn'}>
            {escapeHidden(detail)}
          </Callout>
        ))}
        {checks.length > problems.length && (
          <Disclosure summary="What was checked">
            <ul className="bullets small muted">
              {checks.map(({ name, ok, detail }) => ok && <li key={name}>{`${name}: ${escapeHidden(detail)}`}</li>)}
              {data?.unverified.map((line) => (
                <li key={line}>Never run by the project: {escapeLine(line)}</li>
              ))}
            </ul>
          </Disclosure>
        )}
        {(withReport || problems.length > 0) && <SaveReport />}
      </div>
    </li>
  );
}
