export type Architecture = 'x64' | 'arm64';

/** A system call's number on x64 and on arm64. */
export type SyscallNumbers = readonly [x64: number, arm64: number | null];

/** These calls reach beyond the fence, could build another view of the system, or expose much of the kernel. */
export const DENIED_SYSCALLS: Readonly<Record<string, SyscallNumbers>> = {
  // The session's keyring is not namespaced, and may hold secrets.
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],

  unshare: [272, 97],
  setns: [308, 268],
  mount: [165, 40],
  umount2: [166, 39],
  pivot_root: [155, 41],
  chroot: [161, 51],
  open_tree: [428, 428],
  move_mount: [429, 429],
  fsopen: [430, 430],
  fsconfig: [431, 431],
  fsmount: [432, 432],
  fspick: [433, 433],
  mount_setattr: [442, 442],
  open_by_handle_at: [304, 265],

  ptrace: [101, 117],
  process_vm_readv: [310, 270],
  process_vm_writev: [311, 271],
  pidfd_getfd: [438, 438],

  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  fanotify_init: [300, 262],
  syslog: [103, 116],
  acct: [163, 89],
  quotactl: [179, 60],
  quotactl_fd: [443, 443],
  init_module: [175, 105],
  finit_module: [313, 273],
  delete_module: [176, 106],
  kexec_load: [246, 104],
  kexec_file_load: [320, 294],
  reboot: [169, 142],
  swapon: [167, 224],
  swapoff: [168, 225],
  modify_ldt: [154, null],
  iopl: [172, null],
  ioperm: [173, null],
};

/**
 * A filter cannot inspect what these calls are asked to do. They fail with ENOSYS, so programs fall back on older
 * calls.
 */
export const ENOSYS_SYSCALLS: Readonly<Record<string, SyscallNumbers>> = {
  clone3: [435, 435],
  io_uring_setup: [425, 425],
  io_uring_enter: [426, 426],
  io_uring_register: [427, 427],
};

/** These calls are allowed or denied by their arguments. */
export const INSPECTED_SYSCALLS = {
  clone: [56, 220],
  ioctl: [16, 29],
  socket: [41, 198],
  socketpair: [53, 199],
} as const satisfies Record<string, SyscallNumbers>;

const AUDIT_ARCH: Record<Architecture, number> = { x64: 0xc000_003e, arm64: 0xc000_00b7 };
const X32_CALLS = 0x4000_0000;
/** The mask covers CLONE_NEWNS, and the flags from CLONE_NEWCGROUP to CLONE_NEWNET. */
const NEW_NAMESPACES = 0x7e02_0000;
/** These are TIOCSTI and TIOCLINUX, which can type into a terminal. */
const TERMINAL_INPUT_IOCTLS = [0x5412, 0x541c];
/** These are Unix, IPv4, IPv6 and netlink. Some other families, such as vsock, ignore network namespaces. */
const ALLOWED_SOCKET_FAMILIES = [1, 2, 10, 16];

const [ALLOW, KILL, ERRNO] = [0x7fff_0000, 0x8000_0000, 0x0005_0000];
const [EPERM, ENOSYS, EAFNOSUPPORT] = [1, 38, 97];
/** These are offsets in seccomp_data. Only an argument's low half is loaded, which is all that these calls read. */
const [NUMBER, ARCH, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];
const [EQUALS, AT_LEAST, HAS_ANY] = [0x15, 0x35, 0x45];

type Instruction = readonly [code: number, ifTrue: number, ifFalse: number, value: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const returnAction = (action: number): Instruction => [0x06, 0, 0, action];
const when = (test: number, value: number, ...body: Instruction[]): Instruction[] => [
  [test, 0, body.length, value],
  ...body,
];

/** Builds the filter as classic BPF, in the form that bubblewrap reads. A call of any other ABI kills its process. */
export function buildSeccompFilter(
  architecture: Architecture,
  alsoDenied: Readonly<Record<string, SyscallNumbers>> = {},
): Buffer {
  const onSyscall = (numbers: SyscallNumbers, ...body: Instruction[]): Instruction[] => {
    const number = numbers[architecture === 'x64' ? 0 : 1];
    return number === null ? [] : when(EQUALS, number, ...body);
  };
  const byFamily = [
    load(FIRST_ARGUMENT),
    ...ALLOWED_SOCKET_FAMILIES.flatMap((family) => when(EQUALS, family, returnAction(ALLOW))),
    returnAction(ERRNO | EAFNOSUPPORT),
  ];
  const refuse = returnAction(ERRNO | EPERM);
  const program: Instruction[] = [
    load(ARCH),
    [EQUALS, 1, 0, AUDIT_ARCH[architecture]],
    returnAction(KILL),
    load(NUMBER),
    ...when(AT_LEAST, X32_CALLS, returnAction(KILL)),
    ...Object.values({ ...DENIED_SYSCALLS, ...alsoDenied }).flatMap((numbers) => onSyscall(numbers, refuse)),
    ...Object.values(ENOSYS_SYSCALLS).flatMap((numbers) => onSyscall(numbers, returnAction(ERRNO | ENOSYS))),
    ...onSyscall(
      INSPECTED_SYSCALLS.clone,
      load(FIRST_ARGUMENT),
      ...when(HAS_ANY, NEW_NAMESPACES, refuse),
      returnAction(ALLOW),
    ),
    ...onSyscall(
      INSPECTED_SYSCALLS.ioctl,
      load(SECOND_ARGUMENT),
      ...TERMINAL_INPUT_IOCTLS.flatMap((request) => when(EQUALS, request, refuse)),
      returnAction(ALLOW),
    ),
    ...onSyscall(INSPECTED_SYSCALLS.socket, ...byFamily),
    ...onSyscall(INSPECTED_SYSCALLS.socketpair, ...byFamily),
    returnAction(ALLOW),
  ];
  const bytes = Buffer.alloc(8 * program.length);
  for (const [index, [code, ifTrue, ifFalse, value]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * index);
    bytes.set([ifTrue, ifFalse], 8 * index + 2);
    bytes.writeUInt32LE(value, 8 * index + 4);
  }
  return bytes;
}
