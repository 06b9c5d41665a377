/** Paths that exist only inside a sandbox. */
export const SANDBOX_ROOT: string = "/sallyport";
export const SANDBOX_HOME: string = "/sallyport/home";
export const SANDBOX_CACHE: string = "/sallyport/cache";
export const SANDBOX_TMP: string = "/tmp";
