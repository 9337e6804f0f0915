import { isVendorAgent } from '../../../../protocol/agents.ts';
import type { Database } from '../../../store/database.ts';
import { getCustomAgent } from '../custom-agents.ts';
import { createCustomProfile } from './custom.ts';
import type { AgentProfile } from './profile.ts';

export function getProfile(db: Database, name: string): AgentProfile {
  if (isVendorAgent(name)) throw new Error('No profile yet.');
  return createCustomProfile(getCustomAgent(db, name));
}
