import { CONNECTORS } from './format-6/connectors.ts';
import { COST } from './format-6/cost.ts';
import { MEMORY } from './format-6/memory.ts';
import { PLAN } from './format-6/plan.ts';
import { PROVIDERS } from './format-6/providers.ts';
import { TOOLS } from './format-6/tools.ts';

export const FORMAT_6 = [PROVIDERS, COST, CONNECTORS, PLAN, MEMORY, TOOLS].join('\n');
