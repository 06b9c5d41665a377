// The kernel's numbers that several files need. They are the same on x64 and arm64.
export const AF_UNIX: number = 1;
export const F_SETFL: number = 4;
export const O_CLOEXEC: number = 0o2000000;
export const O_PATH: number = 0o10000000;
export const SOCK_STREAM: number = 1;
export const SOL_SOCKET: number = 1;
export const WNOHANG: number = 1;
