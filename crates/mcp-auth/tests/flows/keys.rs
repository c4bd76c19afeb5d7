use base64::prelude::*;
use mcp_auth::{
    Attempt, Challenge, ClientCredentials, ClientProof, Server, SigningKey, Unattended,
};
use rcgen::KeyPair;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::Value;

use crate::network::{Network, TOKEN, server};

/// The header and claims of the assertion that `pem` signs, once its signature has been checked.
async fn assertion(
    pem: &str,
    algorithm: &'static dyn VerificationAlgorithm,
    public_key: &[u8],
) -> [Value; 2] {
    let proof = ClientProof::Key(SigningKey::from_pem(pem, Some("k1".into())).unwrap());
    let server = Server { client: Some(ClientCredentials { id: "app".into(), proof }), ..server() };
    let (network, by) = (Network::new(), Unattended::SignedAssertion { subject: "robot".into() });
    network.client().obtain(Attempt::first(&server, &Challenge::default()), &by).await.unwrap();
    let forms = network.forms(TOKEN);
    let (signed, signature) = forms[0]["assertion"].rsplit_once('.').unwrap();
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let public_key = UnparsedPublicKey::new(algorithm, public_key);
    public_key.verify(signed.as_bytes(), &decode(signature)).unwrap();
    let parts: [&str; 2] = signed.split_once('.').unwrap().into();
    parts.map(|part| serde_json::from_slice(&decode(part)).unwrap())
}

#[tokio::test]
async fn the_type_of_the_key_picks_the_algorithm() {
    let kinds: [(_, &'static dyn VerificationAlgorithm, _); 3] = [
        (&rcgen::PKCS_ECDSA_P256_SHA256, &signature::ECDSA_P256_SHA256_FIXED, "ES256"),
        (&rcgen::PKCS_ECDSA_P384_SHA384, &signature::ECDSA_P384_SHA384_FIXED, "ES384"),
        (&rcgen::PKCS_ED25519, &signature::ED25519, "EdDSA"),
    ];
    for (kind, verifier, name) in kinds {
        let pair = KeyPair::generate_for(kind).unwrap();
        let [header, claims] =
            assertion(&pair.serialize_pem(), verifier, pair.public_key_raw()).await;
        assert_eq!([&header["alg"], &header["kid"]], [name, "k1"]);
        let named = [&claims["iss"], &claims["sub"], &claims["aud"]];
        assert_eq!(named, ["app", "robot", "https://as.test"]);
    }
}

#[tokio::test]
async fn a_key_is_read_as_people_save_it() {
    let pair = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let pem = pair.serialize_pem();
    // In P-256 PKCS#8, the SEC1 key follows 29 bytes of framing.
    let sec1 = BASE64_STANDARD.encode(&pair.serialize_der()[29..]);
    let label = "EC PRIVATE KEY-----";
    for saved in [
        format!("\u{feff}{}", pem.replace('\n', "\r\n")),
        pem.replace('\n', "\\n"),
        pem.replace('\n', "\n    "),
        format!("-----BEGIN {label}\n{sec1}\n-----END {label}\n"),
    ] {
        let verifier = &signature::ECDSA_P256_SHA256_FIXED;
        let [header, _] = assertion(&saved, verifier, pair.public_key_raw()).await;
        assert_eq!(header["alg"], "ES256");
    }
    let error = SigningKey::from_pem(&pair.public_key_pem(), None).unwrap_err();
    assert!(error.to_string().contains("unencrypted private key in PEM"), "{error}");
}
