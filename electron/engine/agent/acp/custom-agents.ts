import {
  BUILT_IN_AGENT,
  type CustomAgent,
  isVendorAgent,
  normalizeAgentName,
  VENDOR_AGENT_NAMES,
} from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Database } from '../../store/database.ts';

const NAME = /^[a-z0-9][a-z0-9._-]{0,39}$/;

export function listCustomAgents(db: Database): CustomAgent[] {
  return db
    .all<{ name: string; command: string }>('SELECT name, command FROM custom_agents ORDER BY name')
    .map(({ name, command }) => ({ name, command: JSON.parse(command) }));
}

export function getCustomAgent(db: Database, name: string): CustomAgent {
  const all = listCustomAgents(db);
  const found = all.find((agent) => agent.name === name);
  if (found) return found;
  const names = [BUILT_IN_AGENT, ...VENDOR_AGENT_NAMES, ...all.map((agent) => agent.name)].join(', ');
  throw new Failure(
    'not_found',
    `There is no agent "${name}". The agents are ${names}. Add another in Settings, or with "guesthouse agents add".`,
  );
}

export function saveCustomAgent(db: Database, { name: given, command }: CustomAgent, replace: boolean): void {
  const name = normalizeAgentName(given);
  if (!NAME.test(name))
    throw new Failure('usage', "An agent's name has up to 40 letters, digits, dots, hyphens and underscores.");
  if (name === BUILT_IN_AGENT || isVendorAgent(name))
    throw new Failure('name_taken', `"${name}" is an agent that comes with Guesthouse. Choose another name.`);
  if (!replace && listCustomAgents(db).some((agent) => agent.name === name))
    throw new Failure('name_taken', `There is already an agent "${name}". Replace it, or choose another name.`);
  const line = command.join(' ');
  if (!command[0]?.trim()) throw new Failure('usage', 'The agent needs a command.');
  if (line.includes('\0') || Buffer.byteLength(line) > LIMITS.command)
    throw new Failure('usage', `An agent's command may have ${LIMITS.command} bytes, and no NUL character.`);
  db.transaction(() => {
    db.run('INSERT OR REPLACE INTO custom_agents VALUES (?, ?)', name, JSON.stringify(command));
    db.emit({ type: 'agents/updated' });
  });
}

export function removeCustomAgent(db: Database, given: string): void {
  const name = normalizeAgentName(given);
  if (name === BUILT_IN_AGENT || isVendorAgent(name))
    throw new Failure('usage', `"${name}" comes with Guesthouse. Only an agent that you added can be removed.`);
  db.transaction(() => {
    db.run('DELETE FROM custom_agents WHERE name = ?', getCustomAgent(db, name).name);
    db.emit({ type: 'agents/updated' });
  });
}
