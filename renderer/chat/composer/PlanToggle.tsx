import { ClipboardList } from 'lucide-react';
import type { ReactElement } from 'react';
import { PLANNING_SUMMARY } from '../../../electron/protocol/plans-and-questions.ts';
import { Button } from '../../ui/Button.tsx';

export function PlanToggle({
  planning,
  onChange,
}: {
  planning: boolean;
  onChange(planning: boolean): void;
}): ReactElement {
  return (
    <Button
      variant="quiet"
      className="plan-toggle"
      icon={ClipboardList}
      aria-label="Plan first"
      aria-pressed={planning}
      title={`Plan first. ${PLANNING_SUMMARY}`}
      singleClick
      onClick={() => onChange(!planning)}
    >
      <span>Plan first</span>
    </Button>
  );
}
