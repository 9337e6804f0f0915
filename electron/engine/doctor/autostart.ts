import type { Autostart } from '../autostart/autostart.ts';
import { type Finding, okFinding, problemFinding } from './finding.ts';

export async function checkAutostart(autostart: Autostart): Promise<Finding> {
  const { on, notes, problem } = await autostart.read();
  return problem ? problemFinding(problem) : okFinding([on ? 'It is on.' : 'It is off.', ...notes].join(' '));
}
