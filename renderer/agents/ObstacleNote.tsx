import type { ReactElement } from 'react';
import { Button } from '../ui/Button.tsx';
import { Callout } from '../ui/Callout.tsx';
import type { Obstacle } from './findObstacle.ts';

const NEXT_STEPS: Record<Obstacle['choice'], string> = {
  agent: 'Choose another agent…',
  isolation: 'Use a virtual machine',
  model: 'Choose another model…',
  planning: 'Turn Plan first off',
};

interface Props {
  obstacle: Obstacle;
  nextSteps: Record<Obstacle['choice'], () => void>;
}

export function ObstacleNote({ obstacle: { choice, text }, nextSteps }: Props): ReactElement {
  return (
    <Callout tone="warn">
      <div className="row">
        <p className="grow" role="status">
          {text}
        </p>
        <Button onClick={nextSteps[choice]}>{NEXT_STEPS[choice]}</Button>
      </div>
    </Callout>
  );
}
