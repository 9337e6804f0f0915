import { Container, Fence, type LucideIcon, Shield, ShieldOff } from 'lucide-react';
import type { Isolation } from '../../electron/protocol/task.ts';

export const ISOLATION_ICONS: Record<Isolation, LucideIcon> = {
  vm: Shield,
  container: Container,
  fence: Fence,
  none: ShieldOff,
};
