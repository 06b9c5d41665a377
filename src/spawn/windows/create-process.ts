import { koffi } from "../koffi.js";
import { environmentBlockOf } from "./command-line.js";
import { checked, type Handle, type Win32 } from "./win32.js";

export const FLAG = {
  detached: 0x8,
  newProcessGroup: 0x200,
  breakaway: 0x0100_0000,
  noWindow: 0x0800_0000,
} as const;

const UNICODE_ENVIRONMENT: number = 0x400;
const EXTENDED_STARTUP: number = 0x8_0000;
const USE_STD_HANDLES: number = 0x100;
const HANDLE_FLAG_INHERIT: number = 1;
const ATTRIBUTE = { handleList: 0x2_0002, jobList: 0x2_000d } as const;
// Offsets into STARTUPINFOEXW and PROCESS_INFORMATION, on 64 bits.
const STARTUP = { flags: 60, streams: 80, attributes: 104, bytes: 112 } as const;
const INFORMATION = { process: 0, thread: 8, bytes: 24 } as const;

export interface Creation {
  /** An absolute path, so that Windows searches for nothing. */
  readonly application: string;
  readonly commandLine: string;
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string>>;
  /** The only handles that it inherits. */
  readonly streams: readonly [Handle, Handle, Handle];
  /** It is born in this job object. */
  readonly job: Handle | null;
}

/**
 * Gives the new process's handle. If it throws, no process was made. `child_process` cannot start a process inside
 * a job object, and it puts its caller in a job of libuv's, which hides whether breakaway was denied.
 */
export function createProcess(
  api: Win32,
  { application, commandLine, cwd, environment, streams, job }: Creation,
  flags: number,
): Handle {
  const inherited = [...new Set(streams)];
  const attributes = [
    [ATTRIBUTE.handleList, handleArray(inherited)] as const,
    ...(job === null ? [] : [[ATTRIBUTE.jobList, handleArray([job])] as const]),
  ];
  const size = new BigInt64Array(1);
  api.InitializeProcThreadAttributeList(null, attributes.length, 0, size);
  // The list holds addresses, so it and its values lie outside V8's heap.
  const list = Buffer.allocUnsafeSlow(Math.max(Number(size[0]), 128));
  checked(api, "InitializeProcThreadAttributeList", list, attributes.length, 0, size);
  try {
    for (const handle of inherited)
      checked(api, "SetHandleInformation", handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    for (const [attribute, value] of attributes) {
      checked(api, "UpdateProcThreadAttribute", list, 0, attribute, value, value.length, null, null);
    }
    const startup = Buffer.alloc(STARTUP.bytes);
    startup.writeUInt32LE(STARTUP.bytes);
    startup.writeUInt32LE(USE_STD_HANDLES, STARTUP.flags);
    handleArray(streams).copy(startup, STARTUP.streams);
    startup.writeBigUInt64LE(koffi().address(list), STARTUP.attributes);

    // Made anew for each call, since Windows may write to the line.
    const [line, block] = [Buffer.from(`${commandLine}\0`, "utf16le"), environmentBlockOf(environment)];
    const information = Buffer.alloc(INFORMATION.bytes);
    const allFlags = flags | UNICODE_ENVIRONMENT | EXTENDED_STARTUP;
    checked(
      api,
      "CreateProcessW",
      application,
      line,
      null,
      null,
      1,
      allFlags,
      block,
      cwd,
      startup,
      information,
    );
    api.CloseHandle(Number(information.readBigInt64LE(INFORMATION.thread)));
    return Number(information.readBigInt64LE(INFORMATION.process));
  } finally {
    api.DeleteProcThreadAttributeList(list);
    // Only now may the values be collected.
    for (const [, value] of attributes) value.fill(0);
  }
}

function handleArray(handles: readonly Handle[]): Buffer {
  const array = Buffer.from(new ArrayBuffer(8 * handles.length));
  for (const [place, handle] of handles.entries()) array.writeBigInt64LE(BigInt(handle), 8 * place);
  return array;
}
