import { isVendorAgent, type VendorAgentName } from '../../../../protocol/agents.ts';
import type { Database } from '../../../store/database.ts';
import { getCustomAgent } from '../custom-agents.ts';
import { claude } from './claude.ts';
import { codex } from './codex.ts';
import { createCustomProfile } from './custom.ts';
import { gemini } from './gemini.ts';
import { opencode } from './opencode.ts';
import type { AgentProfile } from './profile.ts';

const VENDOR_PROFILES: Record<VendorAgentName, AgentProfile> = { claude, codex, gemini, opencode };

export function getProfile(db: Database, name: string): AgentProfile {
  if (isVendorAgent(name)) return VENDOR_PROFILES[name];
  return createCustomProfile(getCustomAgent(db, name));
}
