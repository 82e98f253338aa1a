"""Example articles for the web page and the OpenAPI document. They are invented, and name no real person or place."""

EXAMPLES = {
    "A council report": (
        "Council approves repairs to the harbour bridge\n\n"
        "The city council voted 7-2 on Tuesday to spend $4.2 million on repairs to the harbour bridge, which has been "
        "closed to trucks since an inspection in March found corrosion in two supports. Work is expected to begin in "
        "September and take about 14 months, according to a report by the transport department.\n\n"
        "Two members opposed the plan, saying the estimate did not account for rising steel prices. "
        '"We would rather know the full cost now," one of them said after the meeting. A spokeswoman for the '
        "department said the budget included a 10 percent reserve. The contractor declined to comment."
    ),
    "A miracle cure": (
        "EXPOSED: The kitchen cure that Big Pharma does NOT want you to know about\n\n"
        "They have been lying to you for decades! A brave insider has finally revealed that one common root wipes out "
        "nearly every disease in just three days, and the corrupt elites are doing everything they can to bury the "
        "truth.\n\nThe mainstream media will never report this, of course. Why? Because they are all in on it! "
        "Wake up, people. Their toxic drugs are designed to keep you sick, and the proof is being scrubbed from the "
        "internet as you read this. Tell everyone you love before it is too late!"
    ),
    "Uma corrente, em português": (
        "URGENTE: governo vai bloquear todas as contas amanhã!\n\n"
        "Atenção, pessoal! Um amigo que trabalha no banco acabou de avisar que todo o seu dinheiro vai ser confiscado "
        "à meia-noite. A mídia não vai mostrar isso! Repassem para todos os seus grupos antes que apaguem esta "
        "mensagem. Acorda, povo!"
    ),
}
