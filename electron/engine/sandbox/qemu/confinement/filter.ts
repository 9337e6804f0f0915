import { type Architecture, buildSeccompFilter, INSPECTED_SYSCALLS, type SyscallNumbers } from '../../fence/seccomp.ts';

/**
 * QEMU is denied these calls in addition to those that a fence denies. QEMU's own filter allows all of them, and
 * Landlock governs few of them. QEMU needs no new sockets, since its own are open before it starts.
 */
export const QEMU_DENIED_SYSCALLS: Readonly<Record<string, SyscallNumbers>> = {
  socket: INSPECTED_SYSCALLS.socket,
  socketpair: INSPECTED_SYSCALLS.socketpair,

  // These act on a file by its name, without opening it.
  chmod: [90, null],
  fchmod: [91, 52],
  fchmodat: [268, 53],
  fchmodat2: [452, 452],
  chown: [92, null],
  fchown: [93, 55],
  lchown: [94, null],
  fchownat: [260, 54],
  utime: [132, null],
  utimes: [235, null],
  futimesat: [261, null],
  utimensat: [280, 88],
  truncate: [76, 45],
  setxattr: [188, 5],
  lsetxattr: [189, 6],
  fsetxattr: [190, 7],
  getxattr: [191, 8],
  lgetxattr: [192, 9],
  removexattr: [197, 14],
  lremovexattr: [198, 15],
  fremovexattr: [199, 16],
  setxattrat: [463, 463],
  getxattrat: [464, 464],
  removexattrat: [466, 466],
  inotify_add_watch: [254, 27],

  // These reach other processes.
  kill: [62, 129],
  rt_sigqueueinfo: [129, 138],
  pidfd_open: [434, 434],
  pidfd_send_signal: [424, 424],
  shmget: [29, 194],
  shmat: [30, 196],
  shmctl: [31, 195],
  msgget: [68, 186],
  msgsnd: [69, 189],
  msgrcv: [70, 188],
  msgctl: [71, 187],
  semget: [64, 190],
  semop: [65, 193],
  semtimedop: [220, 192],
  semctl: [66, 191],
  mq_open: [240, 180],
  mq_unlink: [241, 181],

  // `spawnTethered` ends QEMU by signalling its process group, so QEMU must not leave the group.
  setsid: [112, 157],
  setpgid: [109, 154],
};

export function buildQemuSeccompFilter(architecture: Architecture): Buffer {
  return buildSeccompFilter(architecture, QEMU_DENIED_SYSCALLS);
}
