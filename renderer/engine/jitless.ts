import { config } from 'zod';

// Before any schema is made: zod would otherwise try `eval`, which the page's policy refuses and reports.
config({ jitless: true });
