import { Fence, type LucideIcon, Shield, ShieldOff } from 'lucide-react';
import type { Isolation } from '../../electron/protocol/task.ts';

export const ISOLATION_ICONS: Record<Isolation, LucideIcon> = { vm: Shield, fence: Fence, none: ShieldOff };
