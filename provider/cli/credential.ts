/** Whether a key's name suggests that its value is a credential, and not the name of a Secret that holds one. */
export function namesCredential(key: string): boolean {
  return /(password|passwd|passphrase|token|userkey|accesskey|secretkey|apikey)$/i.test(key.replace(/[-_]/g, ""));
}
