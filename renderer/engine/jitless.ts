import { config } from 'zod';

// This must run before any schema is created. Zod would otherwise try `eval`, which the page's content security policy
// refuses and reports.
config({ jitless: true });
