"""The names that Zeek gives to RPC interfaces and their operations.

The numbers are those of Microsoft's protocol specifications. Listed here are the operations that
run code, read secrets or list things on another host, and the commonest routine ones.
"""

import polars as pl

# By UUID, each interface's name, and its operations as `number:name`.
_INTERFACES = {
    "367abb81-9844-35f1-ad32-98f038001003": """svcctl
        0:CloseServiceHandle 1:ControlService 2:DeleteService 6:QueryServiceStatus
        11:ChangeServiceConfigW 12:CreateServiceW 14:EnumServicesStatusW 15:OpenSCManagerW
        16:OpenServiceW 17:QueryServiceConfigW 19:StartServiceW 23:ChangeServiceConfigA
        24:CreateServiceA 26:EnumServicesStatusA 27:OpenSCManagerA 28:OpenServiceA
        29:QueryServiceConfigA 31:StartServiceA 36:ChangeServiceConfig2A 37:ChangeServiceConfig2W
        40:QueryServiceStatusEx 41:EnumServicesStatusExA 42:EnumServicesStatusExW
        44:CreateServiceWOW64A 45:CreateServiceWOW64W 60:CreateWowService 64:OpenSCManager2""",
    "1ff70682-0a51-30e8-076d-740be8cee98b": """atsvc
        0:NetrJobAdd 1:NetrJobDel 2:NetrJobEnum 3:NetrJobGetInfo""",
    "86d35949-83c9-4044-b424-db363231fd0c": """ITaskSchedulerService
        0:SchRpcHighestVersion 1:SchRpcRegisterTask 2:SchRpcRetrieveTask 3:SchRpcCreateFolder
        6:SchRpcEnumFolder 7:SchRpcEnumTasks 11:SchRpcStop 12:SchRpcRun 13:SchRpcDelete
        16:SchRpcGetLastRunInfo 17:SchRpcGetTaskInfo""",
    "e3514235-4b06-11d1-ab04-00c04fc2dcd2": """drsuapi
        0:DRSBind 1:DRSUnbind 2:DRSReplicaSync 3:DRSGetNCChanges 4:DRSUpdateRefs 5:DRSReplicaAdd
        6:DRSReplicaDel 8:DRSVerifyNames 9:DRSGetMemberships 12:DRSCrackNames 13:DRSWriteSPN
        16:DRSDomainControllerInfo 17:DRSAddEntry 19:DRSGetReplInfo 20:DRSAddSidHistory""",
    "12345778-1234-abcd-ef00-0123456789ac": """samr
        0:SamrConnect 1:SamrCloseHandle 3:SamrQuerySecurityObject 5:SamrLookupDomainInSamServer
        6:SamrEnumerateDomainsInSamServer 7:SamrOpenDomain 8:SamrQueryInformationDomain
        11:SamrEnumerateGroupsInDomain 12:SamrCreateUserInDomain 13:SamrEnumerateUsersInDomain
        15:SamrEnumerateAliasesInDomain 16:SamrGetAliasMembership 17:SamrLookupNamesInDomain
        18:SamrLookupIdsInDomain 19:SamrOpenGroup 20:SamrQueryInformationGroup
        22:SamrAddMemberToGroup 25:SamrGetMembersInGroup 27:SamrOpenAlias
        28:SamrQueryInformationAlias 31:SamrAddMemberToAlias 33:SamrGetMembersInAlias
        34:SamrOpenUser 36:SamrQueryInformationUser 37:SamrSetInformationUser
        38:SamrChangePasswordUser 39:SamrGetGroupsForUser 40:SamrQueryDisplayInformation
        44:SamrGetUserDomainPasswordInformation 46:SamrQueryInformationDomain2
        47:SamrQueryInformationUser2 48:SamrQueryDisplayInformation2 50:SamrCreateUser2InDomain
        51:SamrQueryDisplayInformation3 55:SamrUnicodeChangePasswordUser2
        56:SamrGetDomainPasswordInformation 57:SamrConnect2 58:SamrSetInformationUser2
        62:SamrConnect4 64:SamrConnect5""",
    "12345778-1234-abcd-ef00-0123456789ab": """lsarpc
        0:LsarClose 2:LsarEnumeratePrivileges 6:LsarOpenPolicy 7:LsarQueryInformationPolicy
        11:LsarEnumerateAccounts 13:LsarEnumerateTrustedDomains 14:LsarLookupNames
        15:LsarLookupSids 18:LsarEnumeratePrivilegesAccount 28:LsarOpenSecret 30:LsarQuerySecret
        35:LsarEnumerateAccountsWithUserRight 36:LsarEnumerateAccountRights
        43:LsarRetrievePrivateData 44:LsarOpenPolicy2 45:LsarGetUserName
        46:LsarQueryInformationPolicy2 50:LsarEnumerateTrustedDomainsEx 57:LsarLookupSids2
        58:LsarLookupNames2 68:LsarLookupNames3 76:LsarLookupSids3 77:LsarLookupNames4""",
    "4b324fc8-1670-01d3-1278-5a47bf6ee188": """srvsvc
        8:NetrConnectionEnum 9:NetrFileEnum 12:NetrSessionEnum 14:NetrShareAdd 15:NetrShareEnum
        16:NetrShareGetInfo 18:NetrShareDel 21:NetrServerGetInfo 23:NetrServerDiskEnum
        26:NetrServerTransportEnum 28:NetrRemoteTOD 31:NetprPathCanonicalize 32:NetprPathCompare
        36:NetrShareEnumSticky 55:NetrServerAliasEnum""",
    "6bffd098-a112-3610-9833-46c3f87e345a": """wkssvc
        0:NetrWkstaGetInfo 2:NetrWkstaUserEnum 3:NetrWkstaUserGetInfo 5:NetrWkstaTransportEnum
        11:NetrUseEnum 20:NetrGetJoinInformation 30:NetrEnumerateComputerNames""",
    "338cd001-2244-31f1-aaaa-900038001003": """winreg
        0:OpenClassesRoot 1:OpenCurrentUser 2:OpenLocalMachine 3:OpenPerformanceData 4:OpenUsers
        5:BaseRegCloseKey 6:BaseRegCreateKey 7:BaseRegDeleteKey 8:BaseRegDeleteValue
        9:BaseRegEnumKey 10:BaseRegEnumValue 15:BaseRegOpenKey 16:BaseRegQueryInfoKey
        17:BaseRegQueryValue 20:BaseRegSaveKey 22:BaseRegSetValue 24:BaseInitiateSystemShutdown
        26:BaseRegGetVersion 30:BaseInitiateSystemShutdownEx 31:BaseRegSaveKeyEx""",
    "12345678-1234-abcd-ef00-01234567cffb": """netlogon
        2:NetrLogonSamLogon 4:NetrServerReqChallenge 5:NetrServerAuthenticate
        6:NetrServerPasswordSet 15:NetrServerAuthenticate2 19:NetrEnumerateTrustedDomains
        21:NetrLogonGetCapabilities 26:NetrServerAuthenticate3 29:NetrLogonGetDomainInfo
        30:NetrServerPasswordSet2 34:DsrGetDcNameEx2 36:NetrEnumerateTrustedDomainsEx
        39:NetrLogonSamLogonEx 40:DsrEnumerateDomainTrusts 45:NetrLogonSamLogonWithFlags""",
    "9556dc99-828c-11cf-a37e-00aa003240c7": """IWbemServices
        3:OpenNamespace 6:GetObject 7:GetObjectAsync 8:PutClass 14:PutInstance 15:PutInstanceAsync
        18:CreateInstanceEnum 20:ExecQuery 21:ExecQueryAsync 22:ExecNotificationQuery
        24:ExecMethod 25:ExecMethodAsync""",
    "f309ad18-d86a-11d0-a075-00c04fb68820": """IWbemLevel1Login
        3:EstablishPosition 4:RequestChallenge 5:WBEMLogin 6:NTLMLogin""",
    "d4781cd6-e5d3-44df-ad94-930efe48a887": "IWbemLoginClientID",
    "000001a0-0000-0000-c000-000000000046": """IRemoteSCMActivator
        3:RemoteGetClassObject 4:RemoteCreateInstance""",
    "4d9f4ab8-7d1c-11cf-861e-0020af6e7c57": "IActivation 0:RemoteActivation",
    "00000143-0000-0000-c000-000000000046": """IRemUnknown2
        3:RemQueryInterface 4:RemAddRef 5:RemRelease 6:RemQueryInterface2""",
    "99fcfec4-5260-101b-bbcb-00aa0021347a": """IObjectExporter
        0:ResolveOxid 1:SimplePing 2:ComplexPing 3:ServerAlive 4:ResolveOxid2 5:ServerAlive2""",
    "12345678-1234-abcd-ef00-0123456789ab": """spoolss
        0:RpcEnumPrinters 1:RpcOpenPrinter 9:RpcAddPrinterDriver 29:RpcClosePrinter
        62:RpcRemoteFindFirstPrinterChangeNotification
        65:RpcRemoteFindFirstPrinterChangeNotificationEx 89:RpcAddPrinterDriverEx""",
    "76f03f96-cdfd-44fc-a22c-64950a001209": "IRemoteWinspool 39:RpcAsyncAddPrinterDriver",
    "4fc742e0-4a10-11cf-8273-00aa004ae673": "netdfs 12:NetrDfsAddStdRoot 13:NetrDfsRemoveStdRoot",
    "3919286a-b10c-11d0-9ba8-00c04fd92ef5": "dssetup 0:DsRolerGetPrimaryDomainInformation",
    "3dde7c30-165d-11d1-ab8f-00805f14db40": "BackupKey 0:bkrp_BackupKey",
    "91ae6020-9e3c-11cf-8d7c-00aa00c091be": "ICertPassage 0:CertServerRequest",
    "e1af8308-5d1f-11c9-91a4-08002b14a0fa": "epmapper 2:ept_lookup 3:ept_map",
}
_ENDPOINTS = {uuid: text.split()[0] for uuid, text in _INTERFACES.items()}
_OPERATIONS = {
    f"{uuid} {number}": name
    for uuid, text in _INTERFACES.items()
    for number, name in (entry.split(":") for entry in text.split()[1:])
}


def endpoints(uuids: pl.Series) -> pl.Series:
    """The name of each interface, given its UUID in lower case."""
    return uuids.replace_strict(_ENDPOINTS, default="unknown-" + uuids, return_dtype=pl.String)


def operations(uuids: pl.Series, numbers: pl.Series) -> pl.Series:
    """The name of each operation. One that is not listed is `unknown-` and its number.

    >>> drsuapi = pl.Series(["e3514235-4b06-11d1-ab04-00c04fc2dcd2"] * 2)
    >>> operations(drsuapi, pl.Series([3, 99])).to_list()
    ['DRSGetNCChanges', 'unknown-99']
    """
    number = numbers.cast(pl.String)
    keys = uuids + " " + number
    return keys.replace_strict(_OPERATIONS, default="unknown-" + number, return_dtype=pl.String)
