import { Circle, CircleCheck } from 'lucide-react';
import type { ReactElement } from 'react';
import type { SetupStep } from '../../electron/protocol/doctor.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Spinner } from '../ui/Spinner.tsx';

const WORDING: Record<SetupStep['name'], { title: string; words: string; button?: string }> = {
  qemu: {
    title: 'Install QEMU',
    words:
      "This free program runs the sandbox. The button gets it with winget, Windows' package manager, and accepts the terms of both.",
    button: 'Install QEMU',
  },
  hypervisor: {
    title: 'Switch on Windows Hypervisor Platform',
    words: 'Without this part of Windows, the sandbox is slower and a weaker boundary. It takes an administrator.',
    button: 'Switch it on',
  },
  restart: {
    title: 'Restart Windows',
    words:
      "Then open Guesthouse again. If this step is still here, switch on virtualisation in the computer's firmware (BIOS or UEFI).",
  },
};

const WAITING =
  'This can take a few minutes. Windows asks for your permission: if you see no question, look for a flashing shield on the taskbar.';

function Step({
  step: { name, done },
  isNext,
  onDone,
}: {
  step: SetupStep;
  isNext: boolean;
  onDone(): void;
}): ReactElement {
  const action = useMutation();
  const { title, words, button } = WORDING[name];
  const icon = done ? <CircleCheck className="good" role="img" aria-label="Done" /> : <Circle className="muted" />;
  return (
    <li className="stack">
      <div className="row">
        {action.busy ? <Spinner /> : icon}
        <div className="grow">
          <strong>{title}</strong>
          {!done && (
            <p className="small muted" aria-live="polite">
              {action.busy ? WAITING : words}
            </p>
          )}
        </div>
        {!done && name !== 'restart' && (
          <Button
            variant={isNext ? 'primary' : 'plain'}
            singleClick
            disabled={action.busy}
            onClick={() => action.run(() => call('sandbox/setUp', { action: name }).then(onDone))}
          >
            {button}
          </Button>
        )}
      </div>
      <ErrorNote error={action.error} />
    </li>
  );
}

/** The steps that make this computer ready, each with a button if Guesthouse can do it. */
export function SetupSteps({ steps, onDone }: { steps: readonly SetupStep[]; onDone(): void }): ReactElement {
  const next = steps.find(({ done }) => !done);
  return (
    <ol className="plain-list stack" aria-label="Steps to set up this computer">
      {steps.map((step) => (
        <Step key={step.name} step={step} isNext={step === next} onDone={onDone} />
      ))}
    </ol>
  );
}
